//! Comparing RFC 9396 entries of any type but the tools', by the members that the RFC defines.

use std::collections::{BTreeMap, BTreeSet};

use behalf_json::{Excerpt, Value};

use super::Relation::{self, Attenuated, Broadened, Unchanged, Unknown};
use super::ceiling::{self, Ceiling, includes};
use super::delta::{Budget, Changes, Exhausted};
use super::type_of;

/// An entry's `actions`, unless they are absent, empty or not all strings.
pub(super) fn actions(entry: &Value) -> Option<impl Iterator<Item = &str> + Clone> {
    let listed = entry.get("actions")?.as_array()?;
    let usable = !listed.is_empty() && listed.iter().all(|action| action.as_str().is_some());
    usable.then(|| listed.iter().filter_map(Value::as_str))
}

pub(super) fn privileges(entry: &Value) -> &[Value] {
    entry.get("privileges").and_then(Value::as_array).unwrap_or_default()
}

type Set<'a> = Option<BTreeSet<&'a Value>>;

struct Entry<'a> {
    json: &'a Value,
    actions: Option<BTreeSet<&'a str>>,
    patterns: Vec<&'a str>,
    locations: Set<'a>,
    datatypes: Set<'a>,
    identifier: Set<'a>,
    privileges: Set<'a>,
    ceilings: Vec<Ceiling<'a>>,
    /// Members, and `privileges` items, that can only be compared for equality.
    other: BTreeSet<(&'a str, &'a Value)>,
}

impl<'a> Entry<'a> {
    fn read(json: &'a Value) -> Self {
        let list = |name| json.get(name).and_then(Value::as_array);
        let members =
            json.as_object().unwrap_or_default().iter().map(|(name, value)| (&**name, value));
        let other_members = members.filter(|(name, value)| match *name {
            "type" | "actions" | "identifier" | "intent" => false,
            "locations" | "datatypes" | "privileges" => value.as_array().is_none(),
            _ => true,
        });
        let is_name = |item: &&Value| item.as_str().is_some();
        let is_ceiling = |item| Ceiling::read(item).is_some_and(|ceiling| ceiling.limit.is_some());
        let other_items =
            privileges(json).iter().filter(|item| !is_name(item) && !is_ceiling(item));
        Self {
            json,
            actions: actions(json).map(Iterator::collect),
            patterns: actions(json)
                .into_iter()
                .flatten()
                .filter(|action| action.ends_with('*'))
                .collect(),
            locations: list("locations").map(BTreeSet::from_iter),
            datatypes: list("datatypes").map(BTreeSet::from_iter),
            identifier: json.get("identifier").map(|identifier| [identifier].into()),
            privileges: list("privileges").map(|items| items.iter().filter(is_name).collect()),
            ceilings: privileges(json).iter().filter_map(Ceiling::read).collect(),
            other: other_members.chain(other_items.map(|item| ("privileges", item))).collect(),
        }
    }

    fn kind(&self) -> Option<&'a Value> {
        self.json.get("type")
    }

    fn say(&self, what: impl std::fmt::Display) -> String {
        format!("{}: {what}", Excerpt(type_of(self.json).unwrap_or_default()))
    }

    /// Whether this entry, as a parent, lists `action`.
    fn lists(&self, action: &str, budget: &mut Budget) -> Result<Relation, Exhausted> {
        budget.spend(1)?;
        let Some(actions) = &self.actions else { return Ok(Unknown) };
        if actions.contains(action) {
            return Ok(Unchanged);
        }
        budget.spend(self.patterns.len())?;
        Ok(if self.patterns.iter().any(|pattern| includes(pattern, action)) {
            Unknown
        } else {
            Broadened
        })
    }
}

pub(super) fn compare(
    parent: &[Value],
    child: &[Value],
    changes: &mut Changes,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    let [parents, children] = [parent, child].map(|grant| {
        let mut by_type = BTreeMap::<_, Vec<_>>::new();
        grant
            .iter()
            .map(Entry::read)
            .for_each(|entry| by_type.entry(entry.kind()).or_default().push(entry));
        by_type
    });
    let [in_parent, in_child] = [parent, child].map(BTreeSet::from_iter);
    for (kind, entries) in &parents {
        let heirs = children.get(kind).into_iter().flatten();
        let kept: BTreeSet<_> = heirs.flat_map(|entry| entry.actions.iter().flatten()).collect();
        for entry in entries.iter().filter(|entry| !in_child.contains(entry.json)) {
            for action in entry.actions.iter().flatten().filter(|action| !kept.contains(action)) {
                changes.add(Attenuated, || {
                    entry.say(format_args!("the action {} is dropped", Excerpt(action)))
                });
            }
            if entry.actions.is_none() {
                changes.add(Attenuated, || entry.say("an entry is dropped"));
            }
        }
    }
    for entry in children.values().flatten().filter(|entry| !in_parent.contains(entry.json)) {
        match (parents.get(&entry.kind()), &entry.actions) {
            (None, _) => changes.add(Broadened, || entry.say("the type is added")),
            (_, None) => {
                changes.add(Unknown, || entry.say("an entry differs and lists no actions"))
            }
            (Some(parents), Some(actions)) => cover(entry, actions, parents, changes, budget)?,
        }
    }
    // Every action is kept, but perhaps not on all the terms that the parent had it on. This only
    // chooses between two passing results, so it must not use up the hop's budget.
    let mut spare = Budget::new();
    for entry in parents.values().flatten().filter(|entry| !in_child.contains(entry.json)) {
        if changes.is_empty()
            && let (Some(heirs), Some(actions)) = (children.get(&entry.kind()), &entry.actions)
            && let (Unknown | Broadened, Ok(())) =
                Changes::worst_of(|trial| cover(entry, actions, heirs, trial, &mut spare))
        {
            changes.add(Attenuated, || entry.say("an entry is narrowed or dropped"));
        }
    }
    Ok(())
}

/// Finds each action the parent entry that covers it best, and records how the two differ.
fn cover(
    child: &Entry<'_>,
    actions: &BTreeSet<&str>,
    parents: &[Entry<'_>],
    changes: &mut Changes,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    // A parent's scope is the same for every action, so it is compared and recorded once.
    let (mut scopes, mut chosen) = (BTreeMap::new(), BTreeMap::new());
    for action in actions {
        let mut best: Option<(Relation, _, _, _)> = None;
        for (position, parent) in parents.iter().enumerate() {
            let listed = parent.lists(action, budget)?;
            if listed == Broadened {
                continue;
            }
            let scope = match scopes.get(&position) {
                Some(scope) => *scope,
                None => {
                    budget.spend(scope_size(parent).min(scope_size(child)))?;
                    let (scope, ()) =
                        Changes::worst_of(|trial| compare_scope(parent, child, trial));
                    *scopes.entry(position).or_insert(scope)
                }
            };
            let (capped, within_budget) = Changes::worst_of(|trial| {
                ceiling::compare(action, &parent.ceilings, &child.ceilings, trial, budget)
            });
            within_budget?;
            let relation = listed.max(scope).max(capped);
            if best.is_none_or(|(so_far, ..)| relation < so_far) {
                best = Some((relation, listed, position, parent));
            }
            if relation <= Attenuated {
                break;
            }
        }
        let Some((_, listed, position, parent)) = best else {
            changes.add(Broadened, || {
                child.say(format_args!("the action {} is added", Excerpt(action)))
            });
            continue;
        };
        if listed == Unknown {
            changes.add(Unknown, || {
                child.say(format_args!(
                    "its parent does not list the action {} itself",
                    Excerpt(action)
                ))
            });
        }
        // The trial has paid for this.
        ceiling::compare(action, &parent.ceilings, &child.ceilings, changes, &mut Budget::new())?;
        chosen.insert(position, parent);
    }
    chosen.values().for_each(|parent| compare_scope(parent, child, changes));
    Ok(())
}

fn scope_size(entry: &Entry<'_>) -> usize {
    let sets = [&entry.locations, &entry.datatypes, &entry.privileges];
    sets.into_iter().flatten().map(BTreeSet::len).sum::<usize>() + entry.other.len()
}

/// What the parent omits is unrestricted, and what only the child omits is broadened.
fn compare_scope(parent: &Entry<'_>, child: &Entry<'_>, changes: &mut Changes) {
    let mut compare = |name, outer: Option<&BTreeSet<_>>, own: Option<&BTreeSet<_>>| {
        let (relation, what) = match (outer, own) {
            _ if outer == own => return,
            (Some(outer), Some(own)) if !own.is_subset(outer) => {
                (Broadened, "goes beyond its parent's")
            }
            (_, Some(_)) => (Attenuated, "is narrowed"),
            (_, None) => (Broadened, "is no longer restricted"),
        };
        changes.add(relation, || child.say(format_args!("\"{name}\" {what}")));
    };
    compare("locations", parent.locations.as_ref(), child.locations.as_ref());
    compare("datatypes", parent.datatypes.as_ref(), child.datatypes.as_ref());
    compare("identifier", parent.identifier.as_ref(), child.identifier.as_ref());
    // A list of nothing but ceilings may go with the actions that they cap.
    if [parent, child]
        .iter()
        .any(|entry| entry.privileges.as_ref().is_some_and(|names| !names.is_empty()))
    {
        compare("privileges", parent.privileges.as_ref(), child.privileges.as_ref());
    }
    if let Some((name, _)) = parent.other.symmetric_difference(&child.other).next() {
        changes.add(Unknown, || {
            child.say(format_args!("{} differs in a way that has no order", Excerpt(name)))
        });
    }
}
