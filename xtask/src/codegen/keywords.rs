//! Access to a schema's keywords that notices the ones nobody read.

use std::borrow::Cow;
use std::fmt::Display;

use anyhow::{Error, Result, anyhow};
use behalf_json::{Kind, Node};

/// Keywords that say nothing about which values are valid.
const ANNOTATIONS: [&str; 5] = ["$comment", "title", "description", "default", "examples"];

/// One schema object, whose keywords are taken one by one.
pub(super) struct Keywords<'a> {
    root: Node<'a>,
    node: Node<'a>,
    unread: Vec<(Cow<'a, str>, Node<'a>)>,
}

impl<'a> Keywords<'a> {
    /// Runs `read` on the schema at `node`, then fails on any keyword that it left.
    pub(super) fn read<T>(
        root: Node<'a>,
        node: Node<'a>,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let unread = node.members().filter(|(name, _)| !ANNOTATIONS.contains(&&**name)).collect();
        let mut keywords = Self { root, node, unread };
        if node.kind() != Kind::Object {
            return Err(keywords.error("a schema must be an object here"));
        }
        let value = read(&mut keywords)?;
        match keywords.unread.first() {
            Some((name, at)) => {
                Err(keywords.error_at(*at, format!("`{name}` is not handled here")))
            }
            None => Ok(value),
        }
    }

    /// [`read`](Self::read), for a schema inside this one.
    pub(super) fn nested<T>(
        &self,
        node: Node<'a>,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        Self::read(self.root, node, read)
    }

    pub(super) fn take(&mut self, keyword: &str) -> Option<Node<'a>> {
        let position = self.unread.iter().position(|(name, _)| name == keyword)?;
        Some(self.unread.remove(position).1)
    }

    fn take_of(&mut self, keyword: &str, kind: Kind) -> Result<Option<Node<'a>>> {
        match self.take(keyword) {
            Some(node) if node.kind() != kind => {
                Err(self.error_at(node, format!("expected {kind}")))
            }
            found => Ok(found),
        }
    }

    pub(super) fn take_string(&mut self, keyword: &str) -> Result<Option<String>> {
        self.take(keyword).map(|node| self.string(node)).transpose()
    }

    pub(super) fn take_items(&mut self, keyword: &str) -> Result<Vec<Node<'a>>> {
        Ok(self.take_of(keyword, Kind::Array)?.into_iter().flat_map(Node::items).collect())
    }

    pub(super) fn take_strings(&mut self, keyword: &str) -> Result<Vec<String>> {
        self.take_items(keyword)?.into_iter().map(|item| self.string(item)).collect()
    }

    pub(super) fn take_members(&mut self, keyword: &str) -> Result<Vec<(Cow<'a, str>, Node<'a>)>> {
        Ok(self.take_of(keyword, Kind::Object)?.into_iter().flat_map(Node::members).collect())
    }

    /// Looks at a keyword without accounting for it.
    pub(super) fn peek(&self, keyword: &str) -> Option<Node<'a>> {
        self.node.get(keyword)
    }

    pub(super) fn description(&self) -> Option<String> {
        self.peek("description")?.as_str().map(Cow::into_owned)
    }

    fn string(&self, node: Node<'a>) -> Result<String> {
        node.as_str().map(Cow::into_owned).ok_or_else(|| self.error_at(node, "expected a string"))
    }

    pub(super) fn error(&self, message: impl Display) -> Error {
        self.error_at(self.node, message)
    }

    pub(super) fn error_at(&self, node: Node<'a>, message: impl Display) -> Error {
        anyhow!("#{}: {message}", self.root.pointer_to(node))
    }
}
