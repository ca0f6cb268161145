//! The questions that evidence answers, one topic to a module.
#![cfg(test)]

mod attest;
mod audit;
mod common;
mod diff;
mod erase;
mod find;
mod html;
mod import;
mod index;
mod runs;
mod share;
mod why;
