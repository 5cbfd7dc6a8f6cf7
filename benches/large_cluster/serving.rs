//! What a running cmak costs: CPU with nobody looking, requests to Kafka under a crowd, and memory after all that.

use std::thread;
use std::time::Duration;

use sandbox::PROXIED_LISTENER;

use crate::common::{heading, millis, pages, polls, row, system};
use crate::{Rig, against, crowd, lag};

pub const MINUTE: Duration = Duration::from_secs(60);

pub fn report(rig: &Rig) {
    // They connect through the proxy that counts requests.
    let [large, small] =
        rig.with_history(|cluster| cluster.bootstrap_servers_on(PROXIED_LISTENER)).map(|(_, setup)| {
            let cmak = setup.flag("cmak.poll.lag", "10s").start();
            polls::wait_for_every_source(&cmak);
            cmak
        });
    heading("CPU with nobody looking, and lag read every 10 s");
    let [_, quiet] = ["First minute, with a look at every log", "Second minute"].map(|name| {
        let cpu_before = system::cpu_time(&large);
        rig.large.cluster.take_request_counts();
        thread::sleep(MINUTE);
        row(name, rig.times_the_floor(system::cpu_time(&large) - cpu_before, 10.0));
        rig.large.cluster.take_request_counts()
    });

    crowd::report(&large, &rig.large, &quiet);

    heading("Replies that hold the whole cluster: small, large");
    for (name, path) in pages::whole_cluster() {
        let figures = [&small, &large]
            .map(|cmak| format!("{:>9}{:>9.0} kB", millis(pages::time(cmak, &path)), pages::kilobytes(cmak, &path)));
        row(name, figures.concat());
    }
    for (cmak, cluster) in [(&large, &rig.large), (&small, &rig.small)] {
        crate::pages(cluster).iter().for_each(|(_, path)| _ = pages::time(cmak, path));
        lag::assert_all_right(cmak, cluster);
    }

    heading("Peak memory after all that, with a day of history");
    let [large, small] = [("Large", &large), ("Small", &small)].map(|(name, cmak)| {
        let (peak, words) = system::peak_megabytes(cmak);
        row(name, words);
        peak
    });
    row("Large", against(large, 80.0, " MB"));
    row("Large over small", against(large / small, 12.0, " times"));
}
