use behalf_capture::{Delegation, Error, Home};
use behalf_chain::holder_thumbprint;
use behalf_receipt::{Integer, Status, Thumbprint};
use serde::Serialize;

/// Who is logged in, as checked just now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Identity {
    /// What the ID token in the home calls the person. No receipt has this.
    pub name: Option<String>,
    /// The provider.
    pub issuer: String,
    /// What receipts call the person: a digest of the issuer and the subject.
    pub subject: String,
    /// The device key.
    pub device: Option<Thumbprint>,
    /// The root hop's `jti`.
    pub jti: String,
    /// When the root hop ends, in Unix seconds.
    pub exp: Integer,
    /// Verified only if the root, the ID token, the pinned provider and the device key all agree.
    pub status: Status,
    /// Why.
    pub reason: String,
}

/// Checks the home's login again, offline. `None` if there is none.
pub fn whoami(home: &Home) -> Result<Option<Identity>, Error> {
    let Some(login) = home.login()?.map(Delegation::new) else { return Ok(None) };
    let verdicts = home.judge(&login)?;
    Ok(login.chain().hops().first().zip(verdicts.first()).map(|(root, verdict)| Identity {
        name: home.id_token(root).and_then(|token| behalf_chain::unverified_name(&token)),
        issuer: root.credential.issuer.clone(),
        subject: root.credential.id.clone(),
        device: holder_thumbprint(root),
        jti: root.jti.clone(),
        exp: root.exp.clone(),
        status: verdict.status(),
        reason: verdict.reason().into(),
    }))
}
