//! Fills in substitutions.
//!
//! A substitution sees the final value of its key, so each one is a look-up from the root that evaluates only what lies
//! on its path. The exception is a key that refers to itself, which sees the values it was given earlier.

use std::collections::{BTreeMap, HashMap};

use super::tree::{Kind, Node, Origin, Substitution};
use super::{Error, MAX_EXPANSION_BYTES, MAX_RESOLVE_DEPTH};

pub fn resolve(root: &Node, variables: &BTreeMap<String, String>) -> Result<Node, Error> {
    let mut resolver = Resolver {
        root,
        variables,
        known: HashMap::new(),
        waiting: HashMap::new(),
        visible_layers: HashMap::new(),
        descents: 0,
        self_references: 0,
        depth: 0,
        spent: 0,
    };
    match resolver.evaluate(root, &[], false) {
        Ok(node) => Ok(node.unwrap_or_else(|| Node::object(BTreeMap::new(), root.origin.clone()))),
        Err(Stop::Cycle) => Err(Error::new(&root.origin, "substitutions form a cycle")),
        Err(Stop::Error(error)) => Err(error),
    }
}

/// Tells nodes apart by where they are in the tree, which does not change meanwhile.
type Identity = *const Node;

/// `None` is an optional substitution that found nothing.
type Outcome = Result<Option<Node>, Stop>;

enum Stop {
    /// A value was needed in order to work out a part of itself. The nearest substitution answers for it.
    Cycle,
    Error(Error),
}

struct Resolver<'a> {
    root: &'a Node,
    variables: &'a BTreeMap<String, String>,
    /// Results so far, by node and by the part of it that was wanted.
    known: HashMap<(Identity, Vec<String>), Option<Node>>,
    /// The values that wait for a look-up, with `descents` as it was when they began to.
    waiting: HashMap<Identity, usize>,
    /// For a key whose later value is being worked out, how many earlier ones there are.
    visible_layers: HashMap<Identity, usize>,
    /// How many objects and lists are being evaluated in full.
    descents: usize,
    self_references: usize,
    depth: usize,
    spent: usize,
}

impl Resolver<'_> {
    /// Evaluates `node`, leaving out every field that is not on the path `wanted`. `on_path` says that a look-up has
    /// come straight here, rather than to something that contains this node.
    fn evaluate(&mut self, node: &Node, wanted: &[String], on_path: bool) -> Outcome {
        if self.depth >= MAX_RESOLVE_DEPTH {
            let cause = format!("more than {MAX_RESOLVE_DEPTH} values wait on one another through substitutions");
            return Err(Stop::Error(Error::new(&node.origin, cause)));
        }
        self.spend(size_of::<Node>() + wanted.iter().map(|key| size_of::<String>() + key.len()).sum::<usize>(), node)?;
        self.depth += 1;
        let outcome = match &node.kind {
            Kind::Null | Kind::Text(_) | Kind::Space(_) => self.copy(node).map(Some),
            Kind::Object { .. } | Kind::List(_) => {
                self.descents += usize::from(wanted.is_empty());
                let outcome = self.container(node, wanted, on_path);
                self.descents -= usize::from(wanted.is_empty());
                outcome
            }
            Kind::Layers(layers) => self.layers(node, layers, wanted, on_path),
            Kind::Concatenation(pieces) => self.pieces(node, pieces, wanted, on_path),
            Kind::Substitution(_) => self.pieces(node, std::slice::from_ref(node), wanted, on_path),
        };
        self.depth -= 1;
        outcome
    }

    fn container(&mut self, node: &Node, wanted: &[String], on_path: bool) -> Outcome {
        let kind = match &node.kind {
            Kind::Object { fields: unresolved, sealed } => {
                let mut fields = BTreeMap::new();
                let (chosen, rest, on_path): (Vec<_>, _, _) = match wanted.split_first() {
                    Some((key, rest)) => (unresolved.get_key_value(key).into_iter().collect(), rest, on_path),
                    None => (unresolved.iter().collect(), wanted, false),
                };
                for (key, field) in chosen {
                    self.spend(key.len(), field)?;
                    fields.extend(self.evaluate(field, rest, on_path)?.map(|value| (key.clone(), value)));
                }
                Kind::Object { fields, sealed: *sealed }
            }
            Kind::List(unresolved) if wanted.is_empty() => {
                let mut items = Vec::new();
                for item in unresolved {
                    items.extend(self.evaluate(item, &[], false)?);
                }
                Kind::List(items)
            }
            // A path cannot lead into a list, so its items do not matter.
            _ => Kind::List(Vec::new()),
        };
        Ok(Some(Node { kind, origin: node.origin.clone() }))
    }

    fn layers(&mut self, node: &Node, layers: &[Node], wanted: &[String], on_path: bool) -> Outcome {
        let identity: Identity = node;
        let visible = self.visible_layers.get(&identity).copied().unwrap_or(layers.len());
        let mut merged: Option<Node> = None;
        for (index, layer) in layers.iter().enumerate().take(visible).rev() {
            if layer.is_pending() {
                self.visible_layers.insert(identity, index);
            }
            let outcome = self.evaluate(layer, wanted, on_path);
            self.visible_layers.insert(identity, visible);
            merged = match (merged, outcome?) {
                (Some(upper), Some(lower)) => Some(upper.over(lower)),
                (upper, lower) => upper.or(lower),
            };
            if merged.as_ref().is_some_and(Node::is_opaque) {
                break;
            }
        }
        Ok(merged)
    }

    /// Evaluates a concatenation, or a lone substitution as a concatenation of one piece.
    fn pieces(&mut self, node: &Node, pieces: &[Node], wanted: &[String], on_path: bool) -> Outcome {
        let identity: Identity = node;
        let key = (identity, wanted.to_vec());
        if let Some(known) = self.known.get(&key).cloned() {
            self.spend(known.as_ref().map_or(0, Node::weight), node)?;
            return Ok(known);
        }
        // A field of the object that this value refers to may ask for another field of it, which is no cycle.
        let waiting = self.waiting.get(&identity).copied();
        if waiting.is_some_and(|descents| wanted.is_empty() || descents == self.descents) {
            self.self_references += 1;
            return if on_path { Ok(None) } else { Err(Stop::Cycle) };
        }
        let mut joined: Option<Node> = None;
        for piece in pieces {
            let value = if let Kind::Substitution(substitution) = &piece.kind {
                self.waiting.insert(identity, self.descents);
                let outcome = self.substitute(piece, substitution, wanted);
                match waiting {
                    Some(descents) => self.waiting.insert(identity, descents),
                    None => self.waiting.remove(&identity),
                };
                outcome?
            } else {
                self.evaluate(piece, wanted, on_path)?
            };
            joined = match (joined, value) {
                (Some(left), Some(right)) => {
                    Some(Node { origin: node.origin.clone(), ..left }.join(right).map_err(Stop::Error)?)
                }
                (left, right) => left.or(right),
            };
        }
        let copy = joined.as_ref().map(|joined| self.copy(joined)).transpose()?;
        self.known.insert(key, copy);
        Ok(joined)
    }

    fn substitute(&mut self, node: &Node, substitution: &Substitution, wanted: &[String]) -> Outcome {
        let Substitution { prefix, path, optional } = substitution;
        let self_references = self.self_references;
        let mut found = self.look_up(&[&prefix[..], path].concat(), wanted);
        if !prefix.is_empty() && matches!(found, Ok(None)) && self.self_references == self_references {
            found = self.look_up(path, wanted);
        }
        let name = path.join(".");
        let is_cycle = match found {
            Ok(None) => self.self_references > self_references,
            Err(Stop::Cycle) => true,
            found => return found,
        };
        if let Some(value) = self.variables.get(&name).filter(|_| !is_cycle) {
            let origin = Origin::whole(&format!("{} (variable {name})", node.origin));
            return self.copy(&Node { kind: Kind::Text(value.clone()), origin }).map(Some);
        }
        let cause = match is_cycle {
            _ if *optional => return Ok(None),
            true => "depends on itself, and has no earlier value",
            false => "is neither a key nor an environment variable; ${?...} would make it optional",
        };
        Err(Stop::Error(Error::new(&node.origin, format!("${{{name}}} {cause}"))))
    }

    fn look_up(&mut self, path: &[String], wanted: &[String]) -> Outcome {
        let mut found = self.evaluate(self.root, &[path, wanted].concat(), true)?;
        for key in path {
            found = match found.map(|node| node.kind) {
                Some(Kind::Object { mut fields, .. }) => fields.remove(key),
                _ => None,
            };
        }
        Ok(found)
    }

    fn copy(&mut self, node: &Node) -> Result<Node, Stop> {
        self.spend(node.weight(), node)?;
        Ok(node.clone())
    }

    fn spend(&mut self, bytes: usize, node: &Node) -> Result<(), Stop> {
        self.spent += bytes;
        if self.spent > MAX_EXPANSION_BYTES {
            let cause = format!("substitutions expand to more than {} MiB", MAX_EXPANSION_BYTES >> 20);
            return Err(Stop::Error(Error::new(&node.origin, cause)));
        }
        Ok(())
    }
}
