//! Links, and how those that are a page's actions are arranged.

const PRIMARY: &str = "primary";
const DANGER: &str = "danger";
const MAX_BUTTONS: usize = 2;

#[derive(Debug, Clone)]
pub struct Link {
    pub text: String,
    pub href: String,
    /// The look that it has as a button.
    pub class: &'static str,
}

/// All but the buttons are in the menu.
pub struct ArrangedActions<'a> {
    pub buttons: Vec<&'a Link>,
    pub others: Vec<&'a Link>,
    pub dangerous: Vec<&'a Link>,
}

impl Link {
    pub fn new(text: impl Into<String>, href: String) -> Self {
        Self { text: text.into(), href, class: "" }
    }

    pub fn primary(self) -> Self {
        Self { class: PRIMARY, ..self }
    }

    pub fn danger(self) -> Self {
        Self { class: DANGER, ..self }
    }
}

impl<'a> ArrangedActions<'a> {
    /// If the harmless actions are too many for buttons, only primary ones get one.
    pub fn of(actions: &'a [Link]) -> Self {
        let (dangerous, harmless): (Vec<_>, Vec<_>) = actions.iter().partition(|link| link.class == DANGER);
        let all_fit = harmless.len() <= MAX_BUTTONS;
        let mut arranged = Self { buttons: Vec::new(), others: Vec::new(), dangerous };
        for link in harmless {
            if all_fit || (link.class == PRIMARY && arranged.buttons.len() < MAX_BUTTONS) {
                arranged.buttons.push(link);
            } else {
                arranged.others.push(link);
            }
        }
        arranged
    }

    pub fn has_menu(&self) -> bool {
        !self.others.is_empty() || !self.dangerous.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A capital is a primary action, and a digit a dangerous one.
    fn action(name: char) -> Link {
        let link = Link::new(name, String::new());
        match name {
            'A'..='Z' => link.primary(),
            '0'..='9' => link.danger(),
            _ => link,
        }
    }

    #[test]
    fn few_actions_are_buttons_and_dangerous_ones_never_are() {
        for (names, expected) in [
            ("", "||"),
            ("aB", "aB||"),
            ("1", "||1"),
            ("a1b", "ab||1"),
            ("abc", "|abc|"),
            ("1aBc2", "B|ac|12"),
            ("ABC", "AB|C|"),
        ] {
            let actions: Vec<_> = names.chars().map(action).collect();
            let ArrangedActions { buttons, others, dangerous } = ArrangedActions::of(&actions);
            let parts = [buttons, others, dangerous].map(|links| String::from_iter(links.iter().map(|it| &*it.text)));
            assert_eq!(parts.join("|"), expected);
        }
    }
}
