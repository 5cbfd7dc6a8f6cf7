//! The keys and values of the sample records, each made from its number.

use serde_json::{Value, json};

fn order_id(number: u64) -> String {
    format!("order-{}", 100_000 + number)
}

fn customer_id(number: u64) -> String {
    format!("customer-{}", scatter(number, 5000))
}

pub fn order(number: u64) -> (String, Value) {
    (order_id(number), json!({ "customer": customer_id(number), "items": 1 + scatter(number, 5) }))
}

pub fn payment(number: u64) -> (String, Value) {
    let method = pick(number, &["card", "card", "transfer", "voucher"]);
    (order_id(number), json!({ "cents": 500 + scatter(number, 20_000), "currency": "EUR", "method": method }))
}

pub fn invoice(number: u64) -> (String, Value) {
    (format!("invoice-{}", 500_000 + number), json!({ "order": order_id(number), "cents": scatter(number, 20_000) }))
}

pub fn customer(number: u64) -> (String, Value) {
    (customer_id(number), json!({ "country": pick(number, &["DE", "ES", "FR", "NL", "PL"]) }))
}

pub fn page_view(number: u64) -> (String, Value) {
    (customer_id(number), json!({ "path": pick(number, &["/", "/search", "/basket", "/offers", "/checkout"]) }))
}

pub fn email(number: u64) -> (String, Value) {
    (customer_id(number), json!({ "template": pick(number, &["receipt", "shipped", "welcome"]) }))
}

pub fn search(number: u64) -> (String, Value) {
    (customer_id(number), json!({ "query": pick(number, &["kettle", "rain coat", "desk lamp", "tent"]) }))
}

pub fn stock_level(number: u64) -> (String, Value) {
    (format!("item-{}", scatter(number, 300)), json!({ "inStock": scatter(number, 79) }))
}

pub fn shipment(number: u64) -> (String, Value) {
    (order_id(number), json!({ "service": pick(number, &["standard", "standard", "express"]) }))
}

/// A number below `limit` that looks random and depends only on `seed`.
fn scatter(seed: u64, limit: u64) -> u64 {
    (seed.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) % limit
}

fn pick(seed: u64, choices: &[&'static str]) -> &'static str {
    choices[scatter(seed, choices.len() as u64) as usize]
}
