//! Records in the three formats of a real schema registry.

use sandbox::{NewTopic, Registry};
use serde_json::json;

use crate::html::Page;
use crate::rig::{RIG, producer, read_all, texts, wait_for_topic, write};
use crate::support::{self, Api, MAIN, column, pick, problem};

#[test]
#[ignore = "slow"]
fn schemas_and_their_references_decode_records() {
    let registry = Registry::start();
    let money = r#"{"type":"record","name":"Money","namespace":"shop","fields":[
        {"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}}]}"#;
    let order = |more: &str| {
        format!(
            r#"{{"type":"record","name":"Order","namespace":"shop","fields":[{{"name":"id","type":"long"}},
            {{"name":"total","type":"Money"}}{more}]}}"#
        )
    };
    registry.register("money", "AVRO", money, &[]);
    let avro = registry.register("shaped-value", "AVRO", &order(""), &[("shop.Money", "money")]);
    let noted = order(r#",{"name":"note","type":["null","string"],"default":null}"#);
    let newer = registry.register("shaped-value", "AVRO", &noted, &[("shop.Money", "money")]);
    registry.register(
        "place",
        "PROTOBUF",
        r#"syntax = "proto3"; package geo; message Place { string city = 1; }"#,
        &[],
    );
    let trip = r#"syntax = "proto3"; package geo; import "place.proto"; message First { bool a = 1; }
        message Trip { int64 trip_id = 1; Place to = 2; }"#;
    let protobuf = registry.register("shaped-geo.Trip", "PROTOBUF", trip, &[("place.proto", "place")]);
    let open = r#"{"$schema":"http://json-schema.org/draft-07/schema#","type":"object"}"#;
    let json = registry.register("shaped-key", "JSON", open, &[]);
    registry.register("shaped-other-value", "AVRO", r#""string""#, &[]);

    RIG.kafka.create_topic(NewTopic::new("shaped", 1, 1));
    let frame = |id: u32, body: &[u8]| [&[0][..], &id.to_be_bytes(), body].concat();
    let longest = [0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1];
    let values = [
        frame(avro, &[&longest[..], &[4, 0x04, 0xd2]].concat()),
        frame(newer, &[2, 2, 5, 2, 4, b'h', b'i']),
        frame(protobuf, &[2, 2, 8, 7, 18, 3, 10, 1, b'X']),
        frame(avro, &[2]),
        frame(9999, &[]),
    ];
    write(&producer(&RIG.kafka, &[]), "shaped", 0, values.iter().map(|value| (frame(json, br#"{"n":1.10}"#), value)));
    let mut cmak = support::cmak().start();
    Api::root(&cmak).send(
        "POST",
        "/clusters",
        json!({"name": MAIN, "bootstrapServers": RIG.kafka.bootstrap_servers()}),
    );
    Page::post(&cmak, "/clusters/main/services/schemaRegistry", &[("url", registry.url())]).done();
    let api = Api::cluster(&cmak, MAIN);
    wait_for_topic(&api, "shaped");

    let read = read_all(&api, "shaped", "from=oldest");
    let expected = [
        r#"{"id":9223372036854775807,"total":{"amount":"12.34"}}"#,
        r#"{"id":1,"total":{"amount":"0.05"},"note":"hi"}"#,
        r#"{"trip_id":"7","to":{"city":"X"}}"#,
    ];
    assert_eq!(texts(&read, "value")[..3], expected, "{read:?}");
    assert_eq!(texts(&read, "valueEncoding"), ["avro", "avro", "protobuf", "hex", "hex"]);
    assert_eq!(pick(&read[0], &["key", "keyEncoding", "valueSchemaId"]), json!([r#"{"n":1.10}"#, "json-schema", avro]));
    let errors = texts(&read, "valueError");
    assert!(errors[3].contains("does not fit") && errors[4].contains("does not know"), "{errors:?}");
    assert_eq!(texts(&read_all(&api, "shaped", "field=to.city=X"), "value"), expected[2..]);

    let subjects = &api.get("/topics/shaped/schemas")["subjects"];
    assert_eq!(column(subjects, "name"), json!(["shaped-geo.Trip", "shaped-key", "shaped-value"]));
    assert_eq!(json!([subjects[2]["versions"], subjects[2]["schema"]["id"]]), json!([[1, 2], newer]));
    let page = Page::get(&cmak, "/clusters/main/topics/shaped/schemas?subject=shaped-value&version=1");
    assert!(page.texts("pre")[2].contains("\"total\"") && !page.texts("pre")[2].contains("note"));
    problem(&api.try_get("/topics/shaped/schemas?subject=money&version=1"), 404, "not-found");

    registry.kill();
    assert_eq!(column(&api.get("/topics/shaped/messages?offset=0&limit=3")["messages"], "value"), json!(expected));
    let detail = problem(&api.try_get("/topics/shaped/schemas"), 503, "unavailable");
    assert!(detail.starts_with("The schema registry cannot be read: "), "{detail}");
    cmak.restart();
    let api = Api::cluster(&cmak, MAIN);
    let reply = api.wait_for("/topics/shaped/messages", |_| true);
    assert!(reply["problems"][0].as_str().unwrap().contains("schema registry"));
    problem(&api.try_get("/topics/shaped/messages/export?field=id=1"), 503, "unavailable");
    let unread = &reply["messages"][4];
    assert!(unread["valueEncoding"] == "hex" && unread["valueError"].as_str().unwrap().contains("refused"), "{unread}");
}
