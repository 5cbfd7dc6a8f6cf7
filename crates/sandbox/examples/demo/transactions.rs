//! A transactional producer that keeps writing to `invoices`.

use std::thread;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::records;

const RECORDS_PER_TRANSACTION: usize = 4;
const PAUSE: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(30);

/// After any failure a new producer takes over, which aborts what the old one left open.
pub fn keep_committing(servers: &str) {
    let mut number = 0;
    loop {
        let _ = commit_until_failure(servers, &mut number);
        thread::sleep(PAUSE);
    }
}

fn commit_until_failure(servers: &str, number: &mut u64) -> KafkaResult<()> {
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", servers)
        .set("client.id", "invoicer-1")
        .set("transactional.id", "invoicer")
        .set("allow.auto.create.topics", "false")
        .create()?;
    producer.init_transactions(TIMEOUT)?;
    loop {
        producer.begin_transaction()?;
        for _ in 0..RECORDS_PER_TRANSACTION {
            let (key, value) = records::invoice(*number);
            let value = value.to_string();
            producer.send(BaseRecord::to("invoices").key(&key).payload(&value)).map_err(|(error, _)| error)?;
            *number += 1;
        }
        producer.commit_transaction(TIMEOUT)?;
        thread::sleep(PAUSE);
    }
}
