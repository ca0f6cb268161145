//! Two runs of a support agent, recorded for real with no network and no account.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use behalf_capture::{
    Context, Delegation, Home, Login, NewHop, Options, Outcome, Recorder, new_key,
};
use behalf_verifier::chain::grant::Narrowing;
use behalf_verifier::chain::{Chain, IdentityProvider, holder_thumbprint};
use behalf_verifier::dsse::{KeySet, Signer};
use serde_json::{Value, json};

use crate::Aliases;
use crate::error::{Result, refused};

/// The two runs. In the second, the agent misreads cents as dollars and refunds over its ceiling.
pub const RUNS: [&str; 2] = ["ticket-1", "ticket-2"];

const ISSUER: &str = "https://login.demo.invalid";
const CLIENT: &str = "behalf-demo";
const POLICY: &str = r#"{"version":"behalf.sh/tool-policy/v1","default":"low","rules":[
  {"pattern":"refund.*","class":"high","target_arg":"order_id","outcome_fields":["amount","currency"]}]}
"#;

/// Logs in at a provider made for the purpose, delegates twice, and records [`RUNS`]. Give it a
/// scratch home: that provider is pinned there.
pub fn record(home: Home) -> Result<Recorder> {
    std::fs::write(Home::policy_file(home.path()), POLICY)?;
    let recorder = Recorder::new(home, Options { drain: false, ..Options::default() })?;
    let login = log_in(&recorder)?;
    let desk = delegate(
        &recorder,
        &login,
        "support desk",
        &["tickets.read", "orders.read", "refund.issue", "mail.send", "orders.cancel"],
        "500.00",
    )?;
    let agent = Delegation::new(delegate(
        &recorder,
        &desk,
        "refund agent",
        &["tickets.read", "orders.read", "refund.issue", "mail.send"],
        "100.00",
    )?);
    for (run, (total, amount)) in
        RUNS.into_iter().zip([(json!("12.00"), "12.00"), (json!(1200), "1200.00")])
    {
        let refund = json!({"amount": amount, "currency": "USD"});
        let calls = [
            (
                "tickets.read",
                json!({"ticket": "T-481"}),
                json!({"order_id": "A7", "text": "The mug arrived cracked."}),
            ),
            ("orders.read", json!({"order_id": "A7"}), json!({"item": "mug", "total": total})),
            (
                "refund.issue",
                json!({"order_id": "A7", "amount": amount, "currency": "USD"}),
                refund,
            ),
            (
                "mail.send",
                json!({"ticket": "T-481", "template": "refund-issued"}),
                json!({"sent": true}),
            ),
        ];
        let context = Context {
            run_id: Some(run),
            delegation: Some(&agent),
            subjects: vec!["customer-17".into()],
            ..Context::default()
        };
        for (tool, arguments, result) in calls {
            let call = recorder.begin(tool, arguments.to_string(), &context)?;
            call.finish(Outcome::ok(), json!({"structuredContent": result}).to_string())?;
        }
    }
    recorder.home().flush()?;
    Ok(recorder)
}

fn log_in(recorder: &Recorder) -> Result<Chain> {
    let (signer, device) = (new_key()?, new_key()?);
    let now = SystemTime::UNIX_EPOCH.elapsed().map_err(refused)?.as_secs();
    let claims = json!({"iss": ISSUER, "aud": CLIENT, "sub": "operator", "name": "Demo operator",
        "nonce": device.public_key().thumbprint(), "iat": now, "exp": now + 600});
    let signed = [json!({"alg": "EdDSA"}), claims]
        .map(|part: Value| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let signature = signer.sign(signed.as_bytes()).map_err(refused)?;
    let jwks: KeySet = [signer.public_key().clone()].into_iter().collect();
    let minted = recorder.log_in(Login {
        device: &device,
        id_token: &format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)),
        jwks: &serde_json::to_vec(&jwks)?,
        provider: &IdentityProvider { issuer: ISSUER.into(), audiences: vec![CLIENT.into()], jwks },
        lifetime: Duration::from_secs(24 * 3600),
    })?;
    Ok(minted.chain)
}

fn delegate(
    recorder: &Recorder,
    parent: &Chain,
    alias: &str,
    actions: &[&str],
    ceiling: &str,
) -> Result<Chain> {
    let limits = vec![format!("refund.issue={ceiling}USD").parse().map_err(refused)?];
    let narrowing =
        Narrowing { actions: actions.iter().map(|action| (*action).into()).collect(), limits };
    let grant = narrowing
        .below(parent.hops().last().map_or(&[], |leaf| &leaf.authorization_details))
        .map_err(refused)?;
    let chain = recorder.delegate(parent, &NewHop { grant, ..NewHop::default() })?.chain;
    if let Some(key) = chain.hops().last().and_then(holder_thumbprint) {
        Aliases::set(recorder.home(), key.as_str(), Some(alias))?;
    }
    Ok(chain)
}
