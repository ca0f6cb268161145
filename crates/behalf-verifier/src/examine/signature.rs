//! Whether an envelope is authentic, and if not, whose fault that is.

use std::borrow::Cow;

use behalf_dsse::{Envelope, Pae, verify_each};
use behalf_json::{Excerpt, Node};
use behalf_receipt::PAYLOAD_TYPE;

use super::{Keyring, KnownKey};
use crate::FindingClass::{self, Content, Signer};

pub(super) enum Authenticity<'a> {
    Authentic(KnownKey<'a>),
    Rejected(FindingClass, String),
    KeyUnknown(String),
}

/// The rules in order; the first that matches wins.
pub(super) fn authenticate<'a>(
    keys: &Keyring<'a>,
    envelope: &Envelope<'_>,
    json: Option<Node<'_>>,
) -> Authenticity<'a> {
    let (signatures, pae) = (envelope.signatures(), envelope.pae());
    if envelope.payload_type() != PAYLOAD_TYPE {
        let found = Excerpt(envelope.payload_type());
        return Authenticity::Rejected(
            Content,
            format!("its payload type is {found}, not a receipt's"),
        );
    }
    let Some(first) = signatures.first() else {
        return Authenticity::Rejected(Content, "it has no signature".into());
    };

    let emitter = json.and_then(emitter_jkt);
    let emitter_key = emitter.as_ref().and_then(|jkt| keys.get(jkt));
    if let Some(known) =
        emitter_key.filter(|known| signatures.iter().any(|it| it.verifies(&pae, known.key)))
    {
        return Authenticity::Authentic(known);
    }

    let mut hinted = signatures.iter().filter_map(|it| Some((it, keys.get(&it.keyid)?)));
    let any_hint_known = hinted.clone().next().is_some();
    let tried = |known: &KnownKey<'_>| emitter_key.is_some_and(|tried| tried.key == known.key);
    match (hinted.find(|(it, known)| !tried(known) && it.verifies(&pae, known.key)), emitter) {
        (Some((_, known)), None) => Authenticity::Authentic(known),
        (Some((_, known)), Some(jkt)) => {
            let signer = known.key.thumbprint();
            Authenticity::Rejected(
                Signer,
                format!("it names the emitter {}, but {signer} signed it", Excerpt(&jkt)),
            )
        }
        _ if emitter_key.is_some() || any_hint_known => Authenticity::Rejected(
            Content,
            "its signature does not verify: it was edited, or re-formatted".into(),
        ),
        _ if keys.is_complete => {
            Authenticity::Rejected(Content, "its signer's key is not in the export".into())
        }
        (None, emitter) => Authenticity::KeyUnknown(
            emitter.as_ref().unwrap_or(&first.keyid).chars().take(64).collect(),
        ),
    }
}

/// [`authenticate`] for each envelope. The usual case, a first signature that holds under the
/// emitter's key, is tried for all of them together.
pub(super) fn authenticate_all<'a, 'e>(
    keys: &Keyring<'a>,
    envelopes: impl Iterator<Item = &'e Envelope<'e>> + Clone,
) -> Vec<Authenticity<'a>> {
    let usual = |envelope: &'e Envelope<'e>| {
        let signature = envelope.signatures().first()?.signature.as_ref()?;
        let known = keys.get(&emitter_jkt(envelope.unverified_json()?)?)?;
        (envelope.payload_type() == PAYLOAD_TYPE).then(|| (known, envelope.pae(), signature))
    };
    let attempts: Vec<Option<(KnownKey<'a>, Pae<'_>, _)>> = envelopes.clone().map(usual).collect();
    let checks = attempts
        .iter()
        .flatten()
        .map(|(known, pae, signature)| (known.key, pae.parts(), *signature));
    let mut holds = verify_each(checks).into_iter();
    let decide = |(envelope, attempt): (&Envelope<'_>, &Option<(KnownKey<'a>, _, _)>)| match attempt
    {
        Some((known, ..)) if holds.next() == Some(true) => Authenticity::Authentic(*known),
        _ => super::with_json(envelope, |json| authenticate(keys, envelope, json.ok())),
    };
    envelopes.zip(&attempts).map(decide).collect()
}

/// `None` where it is absent, or repeated and so has no one reading.
fn emitter_jkt(payload: Node<'_>) -> Option<Cow<'_, str>> {
    let [emitter] = payload.pick(["emitter"]).ok()?;
    let [jkt] = emitter?.pick(["jkt"]).ok()?;
    jkt?.as_str()
}
