//! Tables as CSV.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use sandbox::wait_until;

use crate::scene::{Scene, WIDE_PARTITIONS};

type Rows = Vec<BTreeMap<String, String>>;

pub fn try_download(scene: &Scene, path: &str) -> Result<Rows, String> {
    let reply = scene.get(path);
    match (reply.status, reply.header("content-type")) {
        (200, Some("text/csv; charset=utf-8")) => Ok(parse(reply.text())),
        _ => Err(format!("{path}: {reply:?}")),
    }
}

#[track_caller]
fn download(scene: &Scene, path: &str) -> Rows {
    try_download(scene, path).unwrap()
}

fn parse(text: &str) -> Rows {
    csv::Reader::from_reader(text.as_bytes()).deserialize().collect::<Result<_, _>>().unwrap()
}

pub fn a_list_comes_whole_with_exact_figures(scene: &Scene) {
    let path = "/clusters/west/topics/old-orders";
    let last = usize::try_from(WIDE_PARTITIONS).unwrap() - 1;
    let topic = scene.wait_for(path, |it| it["partitions"][last]["sizeBytes"].as_i64() > Some(0));
    let link =
        scene.page(&format!("{path}?sort=end&order=desc&page=2")).attributes("#partition-list .csv", "href").remove(0);
    let rows = download(scene, &format!("{path}{link}"));
    assert_eq!(rows.len(), last + 1);
    let (id, bytes) = (last.to_string(), topic["partitions"][last]["sizeBytes"].to_string());
    assert_eq!(["Partition", "End offset", "Size (bytes)"].map(|name| &*rows[0][name]), [&id, "1234", &bytes]);

    let groups = download(scene, "/clusters/west/consumers?q=piled&csv=group");
    assert_eq!(Vec::from_iter(groups.iter().map(|row| &*row["Group"])), ["'=1+1, \"odd\""]);
    assert_eq!(scene.get("/clusters/west/topics/absent?csv=partition").status, 404);
    // A topic that the mirror has just made leaves a poll incomplete, which is a 503.
    let answers = |path: &str, status: u16| {
        wait_until(path, || Some(scene.get(path)).filter(|reply| reply.status == status).ok_or("another status"))
    };
    assert_eq!(parse(answers("/clusters/west/topics?show=offline&csv=topic", 200).text()), []);
    for query in ["", "&group.q=x"] {
        let none = answers(&format!("/clusters/west/topics/single?csv=group{query}"), 404);
        assert_eq!(none.text(), "No group reads this topic.\n");
    }
    let findings = download(scene, "/clusters/west/findings?csv=findings");
    assert!(findings.iter().any(|row| row["Subject"] == "single" && !row["Evidence"].is_empty()), "{findings:?}");
    assert_eq!(scene.cmak.get("/clusters/west/topics?csv=topic").status, 401);

    // A preview cannot be loaded again, so its link holds the file.
    let preview = scene.form("/clusters/west/topics/orders/purge", &[("partitions", "0")]);
    let link = preview.attributes("[download='partitions.csv']", "href").remove(0);
    let rows = parse(&percent_decode_str(link.split_once(',').unwrap().1).decode_utf8().unwrap());
    assert!(rows.len() == 1 && rows[0].values().any(|value| value == "1500"), "{rows:?}");
}

pub fn stale_data_says_so(scene: &Scene) {
    let rows = download(scene, "/clusters/east/topics?csv=topic");
    assert!(!rows.is_empty() && rows.iter().all(|row| row["Remarks"].starts_with("Stale: showing")), "{rows:?}");
    let none = scene.get("/clusters/east/topics?show=under-replicated&csv=topic");
    assert!(none.status == 503 && none.text().contains("Stale: showing"), "{none:?}");
    let empty = scene.get("/clusters/east/topics/payments?csv=group");
    assert!(empty.status == 503 && empty.text().starts_with("No group reads this topic. But: "), "{empty:?}");
    let unjudged = scene.get("/findings?q=nothing-of-the-kind&csv=finding");
    assert!(unjudged.status == 503 && unjudged.text().contains("could be checked in east"), "{unjudged:?}");
}
