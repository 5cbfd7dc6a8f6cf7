//! Events as marks on the time axis.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::time_axis::{TimeAxis, WIDTH};

/// Events that lie in the same one of this many parts of the axis share a mark.
const MAX_MARKS: u32 = 40;

#[derive(Clone)]
pub struct ChartEvent {
    pub at: SystemTime,
    pub text: String,
    pub is_fault: bool,
}

/// A mark that stands for several events is that of the first fault, or else of the first event.
pub fn marks(events: &[ChartEvent], axis: &TimeAxis) -> Vec<ChartEvent> {
    let mut by_part = BTreeMap::<u32, Vec<&ChartEvent>>::new();
    for event in events.iter().filter(|event| (axis.window.from..=axis.window.to).contains(&event.at)) {
        by_part.entry((axis.x(event.at) * MAX_MARKS / WIDTH).min(MAX_MARKS - 1)).or_default().push(event);
    }
    let mark = |near: Vec<&ChartEvent>| {
        let mut mark = near.iter().copied().min_by_key(|event| (!event.is_fault, event.at))?.clone();
        if near.len() > 1 {
            mark.text = format!("{} (and {} more)", mark.text, near.len() - 1);
        }
        Some(mark)
    };
    by_part.into_values().filter_map(mark).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn near_events_share_the_mark_of_their_first_fault() {
        let at = |second| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        let events = [(5, "early", true), (101, "a", false), (103, "b", true), (102, "c", true), (900, "d", false)];
        let events = events.map(|(second, text, is_fault)| ChartEvent { at: at(second), text: text.into(), is_fault });
        let marks = marks(&events, &TimeAxis::new(at(100), at(1100)));
        assert_eq!(Vec::from_iter(marks.iter().map(|mark| mark.text.as_str())), ["c (and 2 more)", "d"]);
    }
}
