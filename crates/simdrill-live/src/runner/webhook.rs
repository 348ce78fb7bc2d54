//! Tells a team's chat or pager what a drill does. No post waits for another, or holds up the drill.

use crate::client::{Client, Url};
use http::{Request, header::CONTENT_TYPE};
use simdrill_drills::internal::Drill;

/// The error does not name the URL, which is often the secret.
pub(super) fn post(
    client: &Client,
    url: &Url,
    drill: &Drill,
    event: &str,
    reason: &str,
) -> impl Future<Output = Result<(), String>> + use<> {
    let body = serde_json::json!({
        // Chat tools read this field, and would take `<!channel>` in a name for a command.
        "text": format!("{}: {reason}", drill.id).replace('<', "\u{2039}"),
        "event": event,
        "drill": drill.id,
        "reason": reason,
        "operator": drill.operator,
    });
    let head = Request::post(url.uri()).header(CONTENT_TYPE, "application/json");
    let (client, event) = (client.clone(), event.to_owned());
    async move {
        let why = match client.send(head, body.to_string().into()).await {
            Ok(reply) if reply.status.is_success() => return Ok(()),
            Ok(reply) => reply.status.to_string(),
            Err(why) => why,
        };
        Err(format!(
            "the webhook was not alerted: {why} (event `{event}`)"
        ))
    }
}
