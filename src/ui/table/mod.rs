//! Tables.

mod builder;
mod column_menu;
mod tables_page;
mod template;
mod view;

pub use builder::TableBuilder;
pub use tables_page::TablesPage;
pub use template::Table;
