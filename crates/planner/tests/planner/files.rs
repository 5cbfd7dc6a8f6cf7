//! The readers, on files as Kafka's tools print them and as people save them.

use cmak_planner::formats::{read_current, read_sizes};
use cmak_planner::{PlannedLoad, TargetBroker};

const DESCRIBE: &str = "\
Topic: orders\tTopicId: mPq3-Zt0RkW1vXc9_aB2Lg\tPartitionCount: 2\tReplicationFactor: 2\tConfigs: a.b=0:1,1:2
\tTopic: orders\tPartition: 0\tLeader: 1\tReplicas: 1,12\tIsr: 1,12\tElr: \tLastKnownElr: \n\
\tTopic: orders\tPartition: 1\tLeader: none\tReplicas: 12,3\tIsr: \tElr: N/A\tLastKnownElr: N/A
";
const JSON: &str = r#"{"version":1,"partitions":[
{"topic":"orders","partition":0,"replicas":[1,12],"log_dirs":["any","any"]},
{"topic":"orders","partition":1,"replicas":[12,3]}]}"#;
const EXPECTED: &str = "orders-0 [1, 12] orders-1 [12, 3]";

fn read(file: impl AsRef<[u8]>) -> Result<String, String> {
    let partitions = read_current(file.as_ref()).map_err(|error| error.to_string())?.partitions;
    Ok(partitions.iter().map(|p| format!("{} {:?}", p.name(), p.replicas)).collect::<Vec<_>>().join(" "))
}

#[test]
fn every_version_of_describe_reads_alike() {
    for (heading, line) in [
        ("", "\t\ttopic: orders\tpartition: #\tleader: 1\treplicas: @\tisr: 1"),
        (
            "Topic:orders\tPartitionCount:2\tReplicationFactor:2\tConfigs:",
            "\tTopic: orders\tPartition: #\tLeader: -1\tReplicas: @\tIsr: ",
        ),
        (
            "Topic: orders\tPartitionCount: 2\tReplicationFactor: 2\tConfigs: ",
            "\tTopic: orders\tPartition: #\tLeader: 1\tReplicas: @\tIsr: 1\tOffline: 3",
        ),
        (
            "Topic: orders PartitionCount: 2",
            "Topic: orders Partition: # Leader: 1 Replicas: @,7 Isr: 7 Adding Replicas: 12 Removing Replicas: 7 Elr: LastKnownElr:",
        ),
    ] {
        let lines = [("0", "1,12"), ("1", "12,3")].map(|(number, list)| line.replace('#', number).replace('@', list));
        assert_eq!(read(format!("{heading}\n{}", lines.join("\n"))).as_deref(), Ok(EXPECTED), "{line}");
    }
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    for clean in [DESCRIBE, JSON] {
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let files: [Vec<u8>; 9] = [
            clean.into(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            windows.into(),
            clean.replace('\n', "\r").into(),
            clean.replace('\t', "    ").into(),
            clean.replace(['\t', ' '], "\u{a0}").into(),
            clean.replace("orders", "\x1b[01;31m\x1b[Korders\x1b[m").into(),
            format!("ops@k1:~$ kafka-topics.sh --bootstrap-server ${{K}}:9092 --describe\n{clean}\nops@k1:~$ ").into(),
        ];
        for file in files {
            assert_eq!(read(&file).as_deref(), Ok(EXPECTED), "{:?}", String::from_utf8_lossy(&file));
        }
        let unmarked: Vec<u8> = clean.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin_1 = [b"j\xf6rg@k1:~$\n", clean.as_bytes()].concat();
        for file in [unmarked, latin_1] {
            assert!(read(file).unwrap_err().ends_with("UTF-16 with a byte order mark; save it as UTF-8"));
        }
    }
}

#[test]
fn a_paste_cut_anywhere_is_refused_or_whole() {
    for clean in [DESCRIBE, JSON] {
        for cut in 0..clean.len() {
            assert!(read(&clean[..cut]).ok().is_none_or(|found| found == EXPECTED), "{}", &clean[..cut]);
            if let Ok(tail) = read_current(&clean.as_bytes()[cut..]) {
                assert_eq!(tail.partitions.len(), 2, "{}", &clean[cut..]);
            }
        }
    }
}

#[test]
fn what_is_left_out_or_unchecked_is_noted() {
    let generated = format!(
        "Current partition replica assignment\n{JSON}\n\nProposed partition reassignment configuration\n{}",
        JSON.replace("12", "5")
    );
    let deleted =
        "Topic:old\tPartitionCount:1\tConfigs:\tMarkedForDeletion:true\nTopic: old Partition: 0 Replicas: 1 Isr:";
    for (file, note) in [
        (generated, "The current one was read"),
        (JSON.replace("any", "/data"), "log dirs"),
        (format!("{DESCRIBE}{deleted}"), "left out: old"),
        (DESCRIBE.split_once('\n').unwrap().1.to_owned(), "No line has a PartitionCount"),
        (DESCRIBE.replace("Elr: \t", "Adding Replicas: 12\tRemoving Replicas: \t"), "being reassigned"),
    ] {
        assert_eq!(read(&file).as_deref(), Ok(EXPECTED), "{file}");
        assert!(read_current(file.as_bytes()).unwrap().notes.concat().contains(note), "{file}");
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (file, line, cause) in [
        (DESCRIBE.replace("Count: 2", "Count: 3"), "line 1:", "partition 2 is the first one missing"),
        (DESCRIBE.replace("Count: 2", "Count: 1"), "line 3:", "no partition 1"),
        (DESCRIBE.replace("12,3", "12,x"), "line 3:", "\"x\" is not a broker id"),
        (DESCRIBE.replace("12,3", "12\n,3"), "line 3:", "cut short or wrapped"),
        (DESCRIBE.replace("12,3", "3,3"), "line 3:", "broker 3 twice"),
        (DESCRIBE.replace("Partition: 1", "Partition: 0"), "line 3:", "other replicas on line 2"),
        (DESCRIBE.replace('\n', " "), "line 1:", "lost its line breaks"),
        (format!("Topic: a Partition: 0 Replicas: 1 Isr: 1\n{DESCRIBE}"), "line 1:", "cut off"),
        (format!("{DESCRIBE}Error while executing topic command : timeout"), "line 4:", "kafka-topics failed"),
        (format!("$ cat\n{}", JSON.replace("[12,3]", "[12,-3]")), "line 4,", "negative"),
        (JSON.replace("\"version\":1", "\"version\":2"), "line 1,", "only version 1"),
        (JSON.replace("[12,3]", "[12,3.0]"), "line 3,", "expected a whole number"),
        (JSON.replace("orders", "a b"), "line 2,", "not a topic name"),
        (format!("{JSON}\n{JSON}"), "line 4:", "second JSON document"),
        (format!("{{\"x\":{}", "[".repeat(100_000)), "line 1,", "cut short"),
        (String::new(), "found no partitions", "kafka-topics --describe"),
    ] {
        let message = read(&file).unwrap_err();
        assert!(message.starts_with(line) && message.contains(cause), "{message}");
    }
}

#[test]
fn damaged_files_never_panic() {
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for clean in [DESCRIBE, JSON].repeat(1000) {
        let mut file = clean.as_bytes().to_vec();
        for _ in 0..3 {
            file[rng.usize(..clean.len())] = rng.choice(*b":,{}\n\r\t 9-\x1b[\xff\xc3\0").unwrap();
        }
        refused += usize::from(read(file).is_err());
    }
    assert!(refused > 1000, "{refused}");
}

#[test]
fn sizes_come_from_the_largest_replica_and_the_rest_is_outside_load() {
    let file = r#"Querying brokers for log directories information
{"version":1,"brokers":[{"broker":1,"logDirs":[{"logDir":"/a","error":null,"partitions":[
{"partition":"orders-0","size":10,"offsetLag":0,"isFuture":false},{"partition":"orders-0","size":99,"isFuture":true},
{"partition":"other-0","size":5}]}]},{"broker":12,"logDirs":[{"partitions":[{"partition":"orders-0","size":12}]}]}]}"#;
    let (mut partitions, mut brokers) =
        (read_current(JSON.as_bytes()).unwrap().partitions, [TargetBroker::new(1, None)]);
    read_sizes(file.as_bytes()).unwrap().apply(&mut partitions, &mut brokers);
    assert_eq!((partitions[0].bytes, partitions[1].bytes), (Some(12), None));
    assert_eq!(brokers[0].outside, PlannedLoad { replicas: 1, leaders: 0, bytes: 5, ..PlannedLoad::default() });
}
