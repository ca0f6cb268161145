//! The `attenuating_agent_token` entry (draft §3.3): tools, and constraints on their arguments.

use std::collections::BTreeMap;
use std::fmt;

use behalf_json::{Excerpt, Value};

use super::Relation::{Attenuated, Broadened, Unknown};
use super::constraint::{Constraint, TOO_DEEP, Truth};
use super::delta::{Budget, Changes, Exhausted};
use super::subsume::subsumes;
use super::{Coverage, Request, TOOLS_TYPE};

/// Empty, any arguments are allowed; otherwise exactly these.
type Arguments = BTreeMap<Box<str>, Constraint>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Tools(BTreeMap<Box<str>, Arguments>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Malformed {
    problem: &'static str,
    /// Kept so that only equal entries compare as equal.
    entries: Vec<Value>,
}

impl Malformed {
    pub(super) fn several(entries: &[Value]) -> Self {
        Self { problem: "there is more than one", entries: entries.into() }
    }

    pub(super) fn is_too_deep(&self) -> bool {
        self.problem == TOO_DEEP
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {TOOLS_TYPE} entry is malformed: {}", self.problem)
    }
}

impl Tools {
    pub(super) fn read(entry: &Value) -> Result<Self, Malformed> {
        fn members<T>(
            object: Option<&Value>,
            read: impl Fn(&Value) -> Result<T, &'static str>,
        ) -> Result<BTreeMap<Box<str>, T>, &'static str> {
            let members = object
                .and_then(Value::as_object)
                .ok_or("\"tools\" must be an object of objects")?;
            members.iter().map(|(name, value)| Ok((name.clone(), read(value)?))).collect()
        }
        members(entry.get("tools"), |tool| members(Some(tool), |json| Constraint::read(json, 1)))
            .map(Self)
            .map_err(|problem| Malformed { problem, entries: vec![entry.clone()] })
    }

    pub(super) fn is_understood(&self) -> bool {
        self.0.values().flat_map(Arguments::values).all(Constraint::is_understood)
    }

    pub(super) fn constrains(&self, tool: &str) -> bool {
        self.0.get(tool).is_some_and(|constraints| !constraints.is_empty())
    }

    /// The draft's §7 step 6b. `None` if the tool is not listed.
    pub(super) fn covers(&self, request: &Request<'_>) -> Option<Coverage> {
        let constraints = self.0.get(request.operation)?;
        let arguments = match request.arguments {
            _ if constraints.is_empty() => return Some(Coverage::Within),
            Some(arguments) => arguments,
            None => return Some(Coverage::Unknown),
        };
        let outside = |name: &str, fault| {
            Coverage::Outside(format!("the argument {} {fault}", Excerpt(name)))
        };
        let mut given = arguments.as_object().unwrap_or_default().iter();
        if let Some((name, _)) = given.find(|(name, _)| !constraints.contains_key(name)) {
            return Some(outside(name, "is not allowed"));
        }
        let mut coverage = Coverage::Within;
        for (name, constraint) in constraints {
            match arguments.get(name).map(|argument| constraint.check(argument)) {
                None => return Some(outside(name, "is missing")),
                Some(Truth::No) => return Some(outside(name, "breaks its constraint")),
                Some(Truth::Unknown) => coverage = Coverage::Unknown,
                Some(Truth::Yes) => {}
            }
        }
        Some(coverage)
    }
}

/// A hop with no entry has no tools.
pub(super) fn compare(
    parent: Option<&Result<Tools, Malformed>>,
    child: Option<&Result<Tools, Malformed>>,
    changes: &mut Changes,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    let none = Ok(Tools::default());
    let (parent, child) = match (parent.unwrap_or(&none), child.unwrap_or(&none)) {
        (Ok(Tools(parent)), Ok(Tools(child))) => (parent, child),
        (_, Err(malformed)) | (Err(malformed), _) => {
            changes.add(Broadened, || malformed.to_string());
            return Ok(());
        }
    };
    for tool in parent.keys().filter(|tool| !child.contains_key(*tool)) {
        changes.add(Attenuated, || format!("the tool {} is dropped", Excerpt(tool)));
    }
    for tool in child.keys().filter(|tool| !parent.contains_key(*tool)) {
        changes.add(Broadened, || format!("the tool {} is added", Excerpt(tool)));
    }
    let mut shared = child.iter().filter_map(|(tool, own)| Some((tool, parent.get(tool)?, own)));
    shared.try_for_each(|(tool, outer, own)| compare_arguments(tool, outer, own, changes, budget))
}

fn compare_arguments(
    tool: &str,
    parent: &Arguments,
    child: &Arguments,
    changes: &mut Changes,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    let mut add = |relation, name: &str, what: &str| {
        changes
            .add(relation, || format!("{}: the argument {} {what}", Excerpt(tool), Excerpt(name)));
    };
    for name in parent.keys().filter(|name| !child.contains_key(*name)) {
        add(Broadened, name, "is no longer required");
    }
    for (name, own) in child {
        match parent.get(name) {
            None if parent.is_empty() => add(Attenuated, name, "is now constrained"),
            None => add(Broadened, name, "is added"),
            Some(outer) if outer == own => {}
            Some(outer) => match subsumes(own, outer, budget)? {
                Truth::Yes => add(Attenuated, name, "is narrowed"),
                Truth::Unknown => add(Unknown, name, "has a constraint that is not understood"),
                Truth::No => add(Broadened, name, "is not within its parent's constraint"),
            },
        }
    }
    Ok(())
}
