//! The tree of a document, and the two ways in which values combine: overriding and concatenation.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use super::{Error, MAX_DEPTH};

#[derive(Clone)]
pub struct Node {
    pub kind: Kind,
    pub origin: Origin,
}

#[derive(Clone)]
pub enum Kind {
    Null,
    Text(String),
    /// Unquoted white space between two pieces of a value. It counts in text, but not between lists or objects.
    Space(String),
    List(Vec<Node>),
    Object {
        fields: BTreeMap<String, Node>,
        /// It replaced something that was not an object, so whatever lies further below stays hidden.
        sealed: bool,
    },
    Substitution(Substitution),
    /// The pieces of a value, of which at least one is a substitution.
    Concatenation(Vec<Node>),
    /// The values given to one key, earliest first, which cannot be merged until substitutions are filled in.
    Layers(Vec<Node>),
}

#[derive(Clone)]
pub struct Substitution {
    /// Where the file that holds it was included. The path is tried there first, then from the root.
    pub prefix: Rc<[String]>,
    pub path: Vec<String>,
    pub optional: bool,
}

#[derive(Clone)]
pub struct Origin {
    pub source: Rc<str>,
    pub line: Option<usize>,
}

impl Origin {
    pub fn whole(source: &str) -> Self {
        Self { source: source.into(), line: None }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.source),
            None => f.write_str(&self.source),
        }
    }
}

impl Node {
    pub fn object(fields: BTreeMap<String, Node>, origin: Origin) -> Self {
        Self { kind: Kind::Object { fields, sealed: false }, origin }
    }

    /// Wraps the value in one object for each part of the path.
    pub fn at(self, path: &[String]) -> Self {
        path.iter().rev().fold(self, |inner, key| {
            let origin = inner.origin.clone();
            Self::object(BTreeMap::from([(key.clone(), inner)]), origin)
        })
    }

    /// Turns dotted keys into objects. As in Java, `a.b` wins over `a` wherever the two stand.
    pub fn from_properties<'a>(
        properties: impl Iterator<Item = (&'a String, &'a String, Origin)>,
        depth: usize,
        origin: Origin,
    ) -> Result<Self, Error> {
        let mut properties: Vec<_> = properties.collect();
        properties.sort_by_key(|(key, ..)| key.len());
        let mut root = Self::object(BTreeMap::new(), origin);
        for (key, value, origin) in properties {
            let path: Vec<_> = key.split('.').map(str::to_owned).collect();
            if depth + path.len() > MAX_DEPTH {
                return Err(Error::too_deep(origin));
            }
            root = Self { kind: Kind::Text(value.clone()), origin }.at(&path).over(root);
        }
        root.unseal();
        Ok(root)
    }

    fn unseal(&mut self) {
        if let Kind::Object { fields, sealed } = &mut self.kind {
            *sealed = false;
            fields.values_mut().for_each(Self::unseal);
        }
    }

    /// Whether it is not yet known what type of value this is.
    pub fn is_pending(&self) -> bool {
        matches!(self.kind, Kind::Substitution(_) | Kind::Concatenation(_) | Kind::Layers(_))
    }

    /// Whether no earlier value of the same key can show through this one.
    pub fn is_opaque(&self) -> bool {
        match &self.kind {
            Kind::Null | Kind::Text(_) | Kind::Space(_) | Kind::List(_) => true,
            Kind::Object { sealed, .. } => *sealed,
            Kind::Layers(layers) => layers.first().is_some_and(Self::is_opaque),
            Kind::Substitution(_) | Kind::Concatenation(_) => false,
        }
    }

    /// The value of a key that was first set to `lower` and then to this.
    pub fn over(self, lower: Self) -> Self {
        if self.is_opaque() {
            return self;
        }
        let lower_is_pending = lower.is_pending();
        match (self.kind, lower.kind) {
            (Kind::Object { fields: upper, .. }, Kind::Object { mut fields, sealed }) => {
                for (key, value) in upper {
                    let value = match fields.remove(&key) {
                        Some(below) => value.over(below),
                        None => value,
                    };
                    fields.insert(key, value);
                }
                Self { kind: Kind::Object { fields, sealed }, origin: lower.origin }
            }
            (Kind::Object { fields, .. }, _) if !lower_is_pending => {
                Self { kind: Kind::Object { fields, sealed: true }, origin: self.origin }
            }
            (upper, below) => {
                let mut layers = Self { kind: below, origin: lower.origin }.into_layers();
                for layer in (Self { kind: upper, origin: self.origin.clone() }).into_layers() {
                    let merged = match layers.pop_if(|last| !last.is_pending() && !layer.is_pending()) {
                        Some(last) => layer.over(last),
                        None => layer,
                    };
                    layers.push(merged);
                }
                Self { kind: Kind::Layers(layers), origin: self.origin }
            }
        }
    }

    fn into_layers(self) -> Vec<Self> {
        match self.kind {
            Kind::Layers(layers) => layers,
            _ => vec![self],
        }
    }

    /// Concatenates two pieces, neither of which is pending.
    pub fn join(self, right: Self) -> Result<Self, Error> {
        let origin = self.origin.clone();
        let mismatch =
            |what: &str| Error::new(&origin, format!("{what}; is a comma, a line break or a quote missing?"));
        let kind = match (self.kind, right.kind) {
            (left @ Kind::Object { .. }, kind @ Kind::Object { .. }) => {
                return Ok(Self { kind, origin: right.origin }.over(Self { kind: left, origin }));
            }
            (kind @ (Kind::List(_) | Kind::Object { .. }), Kind::Space(_))
            | (Kind::Space(_), kind @ (Kind::List(_) | Kind::Object { .. })) => kind,
            (left @ (Kind::List(_) | Kind::Object { .. }), right @ (Kind::List(_) | Kind::Object { .. })) => {
                let both = left.into_items().zip(right.into_items());
                let (mut items, more) = both.ok_or_else(|| mismatch("a list and an object cannot be joined"))?;
                items.extend(more);
                Kind::List(items)
            }
            (Kind::Space(left), Kind::Space(right)) => Kind::Space(left + &right),
            (left, right) => {
                let both = left.into_text().zip(right.into_text());
                let (left, right) = both.ok_or_else(|| mismatch("text cannot be joined to a list or an object"))?;
                Kind::Text(left + &right)
            }
        };
        Ok(Self { kind, origin })
    }

    /// About how many bytes a copy takes.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + match &self.kind {
                Kind::Text(text) | Kind::Space(text) => text.len(),
                Kind::List(items) | Kind::Concatenation(items) | Kind::Layers(items) => {
                    items.iter().map(Self::weight).sum()
                }
                Kind::Object { fields, .. } => fields.iter().map(|(key, field)| key.len() + field.weight()).sum(),
                Kind::Null | Kind::Substitution(_) => 0,
            }
    }
}

impl Kind {
    fn into_text(self) -> Option<String> {
        match self {
            Self::Null => Some("null".to_owned()),
            Self::Text(text) | Self::Space(text) => Some(text),
            _ => None,
        }
    }

    fn into_items(self) -> Option<Vec<Node>> {
        match self {
            Self::List(items) => Some(items),
            Self::Object { fields, .. } => numbered(fields),
            _ => None,
        }
    }
}

/// The values whose keys are numbers, in the order of those numbers, or `None` if there are none.
pub fn numbered<T>(fields: impl IntoIterator<Item = (impl AsRef<str>, T)>) -> Option<Vec<T>> {
    let numbered = fields.into_iter().filter_map(|(key, value)| Some((key.as_ref().parse::<u32>().ok()?, value)));
    let items: BTreeMap<_, _> = numbered.collect();
    (!items.is_empty()).then(|| items.into_values().collect())
}
