//! A row of the quota list. The page, its CSV and the API sort and filter by these.

use cmak_model::{DEFAULT_ENTITY, QuotaEntity, QuotaEntityName, QuotaValues};

use crate::web::column::{Value, columns};
use crate::web::list::Row;

columns!(
    QuotaColumn,
    (&'a QuotaEntity, &'a QuotaValues),
    USER = text("user", "User", |row| row.0.user.as_ref().map(name_text).into()),
    CLIENT_ID = text("clientId", "Client id", |row| row.0.client_id.as_ref().map(name_text).into()),
    IP = text("ip", "IP address", |row| row.0.ip.as_ref().map(name_text).into()),
    PRODUCER_BYTE_RATE = number("producer_byte_rate", "Producer byte rate", |row| limit(row.1, "producer_byte_rate"))
        .help("Bytes a second, on each broker."),
    CONSUMER_BYTE_RATE = number("consumer_byte_rate", "Consumer byte rate", |row| limit(row.1, "consumer_byte_rate"))
        .help("Bytes a second, on each broker."),
    REQUEST_PERCENTAGE = number("request_percentage", "Request percentage", |row| limit(row.1, "request_percentage"))
        .help("Percent of one of a broker's threads; 200 is two whole threads."),
    CONTROLLER_MUTATION_RATE =
        number("controller_mutation_rate", "Controller mutation rate", |row| limit(row.1, "controller_mutation_rate"))
            .help("Partitions created or deleted a second."),
    CONNECTION_CREATION_RATE =
        number("connection_creation_rate", "Connection creation rate", |row| limit(row.1, "connection_creation_rate"))
            .help("New connections a second, on each broker."),
);

impl<'a> Row for (&'a QuotaEntity, &'a QuotaValues) {
    fn identity(&self) -> String {
        self.0.to_string()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        self.0.parts().any(|(_, name)| test(name_text(name)))
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        vec![("user", "of users"), ("client-id", "of client ids"), ("ip", "of addresses"), ("default", "defaults")]
    }

    fn shows(&self, filter: &str) -> bool {
        self.0.parts().any(|(kind, name)| kind == filter || (filter == "default" && *name == QuotaEntityName::Default))
    }
}

fn limit(values: &QuotaValues, key: &str) -> Value<'static> {
    Value::rate(values.0.get(key).copied())
}

fn name_text(name: &QuotaEntityName) -> &str {
    match name {
        QuotaEntityName::Default => DEFAULT_ENTITY,
        QuotaEntityName::Named(name) => name,
    }
}
