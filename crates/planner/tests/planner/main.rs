//! The planner against a checker and two exact solvers that share no code with it.

mod brute_force;
mod cases;
mod examples;
mod files;
mod limits;
mod load;
mod min_cost_flow;
mod properties;
mod rules;
