//! The tabs within one page, such as a topic's.

use strum::VariantArray;

use super::link::Link;
use crate::web::extract::QueryParams;

const PARAMETER: &str = "view";

/// An enum with a variant for each tab, in their order. It converts into the tab's name in `?view=NAME`.
pub trait View: VariantArray + Copy + PartialEq + Into<&'static str> {
    fn label(self) -> &'static str;

    /// The view that the URL names, if it `is_offered` on this route, and else the first.
    fn chosen(params: &QueryParams, is_offered: impl Fn(Self) -> bool) -> Self {
        let named = Self::VARIANTS.iter().copied().find(|&view| params.get(PARAMETER) == Some(name_of(view)));
        named.filter(|&view| is_offered(view)).unwrap_or(Self::VARIANTS[0])
    }

    /// As [`View::chosen`], but a URL without a view opens the one that has the table which it filters, sorts or
    /// downloads. `of_table` is given the table's name, which is empty for the parameters that have no prefix.
    fn chosen_or_of_table(
        params: &QueryParams,
        is_offered: impl Fn(Self) -> bool,
        of_table: impl Fn(&str) -> Self,
    ) -> Self {
        match addressed_table(params).filter(|_| params.get(PARAMETER).is_none()).map(of_table) {
            Some(view) if is_offered(view) => view,
            _ => Self::chosen(params, is_offered),
        }
    }

    /// `subject` is the page's URL, with any parameters that name what it shows.
    fn url(self, subject: &str) -> String {
        if self == Self::VARIANTS[0] {
            return subject.to_owned();
        }
        let separator = if subject.contains('?') { '&' } else { '?' };
        format!("{subject}{separator}{PARAMETER}={}", name_of(self))
    }
}

pub struct ViewTab {
    pub link: Link,
    pub is_current: bool,
    pub count: Option<String>,
}

fn addressed_table(params: &QueryParams) -> Option<&str> {
    params.get("csv").or_else(|| {
        let names = params.0.iter().map(|(name, _)| name.split_once('.').unwrap_or(("", name.as_str())));
        let mut of_tables = names.filter(|(_, name)| ["q", "show", "sort", "page", "size"].contains(name));
        of_tables.next().map(|(table, _)| table)
    })
}

fn name_of(view: impl Into<&'static str>) -> &'static str {
    view.into()
}

#[cfg(test)]
mod tests {
    use strum::IntoStaticStr;

    use super::*;

    #[derive(Debug, Clone, Copy, PartialEq, VariantArray, IntoStaticStr)]
    #[strum(serialize_all = "kebab-case")]
    enum BrokerView {
        Overview,
        LogDirs,
        Config,
    }

    impl View for BrokerView {
        fn label(self) -> &'static str {
            name_of(self)
        }
    }

    #[test]
    fn an_unknown_or_refused_view_shows_the_first() {
        for (query, expected) in [
            ("", BrokerView::Overview),
            ("q=x&view=log-dirs", BrokerView::LogDirs),
            ("view=nope", BrokerView::Overview),
            ("view=config", BrokerView::Overview),
        ] {
            let chosen = BrokerView::chosen(&QueryParams::parse(query), |view| view != BrokerView::Config);
            assert_eq!(chosen, expected, "{query}");
        }
    }

    #[test]
    fn links_keep_what_names_the_subject() {
        assert_eq!(BrokerView::Overview.url("/a?name=b"), "/a?name=b");
        assert_eq!(BrokerView::LogDirs.url("/a?name=b"), "/a?name=b&view=log-dirs");
        assert_eq!(BrokerView::LogDirs.url("/a"), "/a?view=log-dirs");
    }
}
