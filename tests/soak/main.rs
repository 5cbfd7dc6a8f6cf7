//! The real binary under rolling restarts, a frozen broker and expiring ZooKeeper sessions, while topics and groups come
//! and go and clients load every page.
//!
//! `CMAK_SOAK_SECONDS` sets the least length, 120 unless given; the round of faults that is then under way is finished.
//! `CMAK_SOAK_KRAFT=1` takes Kafka 4 in place of Kafka 3.9 with ZooKeeper. Add `--nocapture` to see the figures.

mod churn;
mod faults;
mod gauges;
mod relay;
#[allow(dead_code)]
#[path = "../faults/routes.rs"]
mod routes;
mod scene;
#[allow(dead_code)]
#[path = "../faults/view.rs"]
mod view;
mod visitors;

use std::time::{Duration, Instant};
use std::{env, thread};

use scene::Scene;

#[test]
#[ignore = "takes minutes"]
fn nothing_fails_sticks_or_grows() {
    let seconds = env::var("CMAK_SOAK_SECONDS").map_or(120, |text| text.parse().expect("a number of seconds"));
    let scene = &Scene::start(env::var_os("CMAK_SOAK_KRAFT").is_some());
    let routes = &visitors::Routes::at_rest(scene);
    let began = Instant::now();
    let (visits, churned, samples) = thread::scope(|scope| {
        // Also when a fault's check fails, the other threads must end.
        let running = scene.running();
        let visitors: Vec<_> = (0..2).map(|number| scope.spawn(move || routes.keep_loading(scene, number))).collect();
        let churn = scope.spawn(|| churn::keep_churning(scene));
        let gauges = scope.spawn(|| gauges::keep_sampling(scene));
        for round in 1.. {
            for (name, fault) in faults::round(round) {
                scene.suffer(|| {
                    fault(scene);
                    routes.wait_for_live_reads(scene);
                });
                println!("{:4} s  {}  after {name}", began.elapsed().as_secs(), gauges::Sample::of(scene));
            }
            if began.elapsed() >= Duration::from_secs(seconds) {
                break;
            }
        }
        drop(running);
        let visits: Vec<_> = visitors.into_iter().map(|visitor| visitor.join().expect("load the pages")).collect();
        (visits, churn.join().expect("churn"), gauges.join().expect("read the gauges"))
    });
    println!("{churned}\n{} calls to the webhook", scene.webhook.connections());
    let flat = gauges::judge(&samples);
    let served = visitors::judge(visits);
    assert_eq!([flat, served, churned.wrong].concat(), [""; 0]);
    assert!(churned.topics > 0 && churned.groups > 0, "nothing came and went");
    assert!(scene.webhook.connections() > 0, "no fault led to an alert");
    let log = scene.cmak.log();
    assert!(!log.contains("panicked") && !log.contains("hit a bug"), "{log}");
}
