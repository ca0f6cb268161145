use std::cmp::Ordering;
use std::io::BufRead;
use std::thread::Scope;

use behalf_digest::Digest;
use behalf_json::{Document, Excerpt};
use behalf_log::export::{HashChain, Head, Header, Line, Reader};

use super::{Sink, Wanted};
use crate::FindingClass::{self, Chain, Content, Reorder, Truncation};
use crate::examine::{ChainCache, Examined, Examiner, Keyring, KnownKey};
use crate::pipeline::{self, Item};
use crate::tally::Tally;
use crate::{Carried, Input, KeyTrust, Place, Report, Unchecked, Verifier};

/// A line after the checks that need no other line.
enum CheckedLine<'a> {
    Leaf { index: u64, hash: Option<Digest>, examined: Examined<'a> },
    Head(Head),
}

impl Verifier {
    pub(super) fn check_export(&self, file: impl BufRead, mut sink: Sink<'_, '_>) -> Report {
        let mut tally = Tally::new(Input::Export, &self.policy);
        let read =
            Reader::open(file).map_err(|error| error.to_string()).and_then(|(header, lines)| {
                let read = std::thread::scope(|scope| {
                    if self.blobs.is_some() && !header.tokens.is_empty() {
                        self.warm_up_in(scope);
                    }
                    self.read_export(&header, lines, &mut sink, &mut tally)
                });
                let Header { origin, keys, tokens } = header;
                sink.close(|| Carried { origin: Some(origin), keys, tokens, checkpoint: None });
                read
            });
        tally.finish(read)
    }

    /// Starts OpenSSL on another core. That only saves time, so failing to is no matter.
    fn warm_up_in<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        let (running, wait) = std::sync::mpsc::channel::<()>();
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            drop(running);
            self.checker.warm_up();
        });
        // A new thread is often queued behind its parent, but a woken one goes to an idle core.
        let _ = wait.recv();
    }

    fn read_export(
        &self,
        header: &Header,
        mut lines: Reader<impl BufRead>,
        sink: &mut Sink<'_, '_>,
        tally: &mut Tally<'_>,
    ) -> Result<(), String> {
        tally.set_origin(&header.origin);
        // The memory bound allows twice the header, which is held only once.
        let spare: usize = header.tokens.iter().map(|(_, token)| token.len()).sum();
        let chains = ChainCache::for_one_input(spare as u64)
            .keeping_decoded(sink.wants() == Wanted::Contents);
        let mut keys = Keyring::new(&self.trust, Some(&header.keys), Some(&header.origin));
        keys.is_complete = true;
        let examiner =
            Examiner { wanted: sink.wants(), ..self.examiner(keys, Some(&header.tokens), &chains) };

        let mut sequence = Sequence::new(&header.origin);
        let mut head = None;
        pipeline::run(
            |out| lines.read_line(out).map_err(|error| error.to_string()),
            |lines| check_lines(&examiner, lines),
            |(number, line)| {
                match line {
                    _ if head.is_some() => return Err(format!("line {number} follows the head")),
                    Err(reason) => return Err(format!("line {number} cannot be read: {reason}")),
                    Ok(CheckedLine::Head(found)) => head = Some(found),
                    Ok(CheckedLine::Leaf { index, hash, mut examined }) => {
                        sink.take(Place { index, offset: 0 }, &mut examined, &header.tokens)?;
                        sequence.push(index, &hash.unwrap_or(Digest::ZERO), tally);
                        tally.add_receipt(index, examined);
                    }
                }
                Ok(())
            },
            &self.progress,
        )?;

        sequence.close(header, head.as_ref(), tally);
        if let Some(head) = head {
            match self.head_key(&head, &header.origin, &examiner.keys) {
                Some(known) if head.is_signed_by(known.key) => {
                    tally.add_log_signer(&head.origin, known)
                }
                Some(_) => tally.find(FindingClass::Head, "the head's signature does not verify"),
                None => tally.find(
                    FindingClass::Head,
                    format!("the head's key {} is unknown", Excerpt(head.keyid())),
                ),
            }
        }
        tally.skip(Unchecked::Completeness);
        Ok(())
    }

    /// A head needs its log's key. An emitter's will do only where no log is pinned at all, or one
    /// emitter could cut another's receipts.
    fn head_key<'a>(
        &'a self,
        head: &Head,
        origin: &str,
        keys: &Keyring<'a>,
    ) -> Option<KnownKey<'a>> {
        let mut pinned = self.trust.logs_for(origin).map(|vkey| vkey.key());
        match pinned.find(|key| key.thumbprint().as_str() == head.keyid()) {
            Some(key) => Some(KnownKey { key, trust: KeyTrust::Pinned }),
            None if self.trust.pins_a_log() => {
                Some(KnownKey { trust: keys.carried_trust, ..keys.get(head.keyid())? })
            }
            None => keys.get(head.keyid()),
        }
    }
}

fn check_lines<'a>(
    examiner: &Examiner<'a>,
    lines: &[Item<'_>],
) -> Vec<(u64, Result<CheckedLine<'a>, String>)> {
    let documents: Vec<_> = lines.iter().map(|(_, line)| Document::from_slice(line)).collect();
    let read: Vec<_> = documents
        .iter()
        .map(|document| match document {
            Ok(document) => Line::read(document.root()).map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        })
        .collect();
    let candidates = read.iter().map(|line| match line {
        Ok(Line::Leaf(leaf)) => leaf
            .hash
            .filter(|hash| *hash == leaf.envelope.pae().digest())
            .map(|hash| (&leaf.envelope, hash)),
        _ => None,
    });
    let examined = examiner.examine_some(candidates);
    let checked = read.into_iter().zip(examined).map(|(line, examined)| match line? {
        Line::Head(head) => Ok(CheckedLine::Head(head)),
        Line::Leaf(leaf) => {
            let changed = || {
                Examined::rejected(
                    Content,
                    "its bytes do not give its leaf hash: it was edited, or re-formatted",
                )
            };
            Ok(CheckedLine::Leaf {
                index: leaf.index,
                hash: leaf.hash,
                examined: examined.unwrap_or_else(changed),
            })
        }
    });
    lines.iter().map(|(number, _)| *number).zip(checked).collect()
}

/// Follows the leaves' declared indexes and hashes.
struct Sequence {
    chain: HashChain,
    last: Option<u64>,
    /// The first position whose leaf declares another index.
    first_off: Option<u64>,
    reordered: bool,
}

impl Sequence {
    fn new(origin: &str) -> Self {
        Self { chain: HashChain::new(origin), last: None, first_off: None, reordered: false }
    }

    fn push(&mut self, index: u64, hash: &Digest, tally: &mut Tally<'_>) {
        let findings = &mut tally.report.findings;
        self.first_off = self.first_off.or((index != self.chain.count).then_some(self.chain.count));
        match self.last.map_or(Some(0), |last| last.checked_add(1)) {
            _ if self.reordered => {}
            Some(expected) if expected == index => {}
            Some(expected) if expected < index => {
                findings.add(
                    FindingClass::Drop,
                    Some(expected),
                    format!("leaves are missing from here up to {index}"),
                );
            }
            _ => {
                self.reordered = true;
                findings.withdraw(FindingClass::Drop);
                findings.add(
                    Reorder,
                    self.first_off,
                    "from here the leaves' indexes do not ascend",
                );
            }
        }
        self.last = Some(index);
        self.chain.push(hash);
    }

    /// Compares what was read with the head, unless a fault already explains any difference.
    fn close(&self, header: &Header, head: Option<&Head>, tally: &mut Tally<'_>) {
        let HashChain { count, value } = self.chain;
        let head = match head {
            _ if self.first_off.is_some() => return,
            None => return tally.find(Truncation, "the head is missing: the file was cut short"),
            Some(head) => head,
        };
        let counts = || format!("the head covers {} leaves, and there are {count}", head.count);
        match count.cmp(&head.count) {
            Ordering::Less => tally.report.findings.add(Truncation, Some(count), counts()),
            Ordering::Greater => tally.find(Chain, counts()),
            _ if head.origin != header.origin => {
                tally.find(Chain, "the header's log_origin is not the head's")
            }
            _ if head.chain != Some(value) => {
                tally.find(Chain, "the leaves are not the ones that the head covers")
            }
            _ if !head.allows(&header.tokens) => {
                tally.find(Chain, "the header's tokens are not the ones that the head covers");
            }
            Ordering::Equal => {}
        }
    }
}
