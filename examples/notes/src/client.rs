//! Asks the gateway until it has an answer. Both requests are safe to repeat.

use std::time::Duration;

use reqwest::{RequestBuilder, StatusCode};

const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(200);

pub struct Client {
    http: reqwest::Client,
    notes: String,
}

impl Client {
    pub fn new(gateway: &str) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder().no_proxy().timeout(PATIENCE);
        Ok(Self {
            http: http.build()?,
            notes: format!("{gateway}/notes"),
        })
    }

    /// Gives the note's id, unless the server is no gateway.
    pub async fn put(&self, text: &str) -> Option<String> {
        insist(|| self.http.post(&self.notes).body(text.to_owned())).await
    }

    pub async fn get(&self, id: &str) -> Option<String> {
        insist(|| self.http.get(format!("{}/{id}", self.notes))).await
    }
}

async fn insist(request: impl Fn() -> RequestBuilder) -> Option<String> {
    loop {
        match request().send().await {
            Ok(reply) if reply.status() == StatusCode::NOT_FOUND => return None,
            Ok(reply) if reply.status().is_success() => {
                if let Ok(text) = reply.text().await {
                    return Some(text);
                }
            }
            _ => {}
        }
        tokio::time::sleep(PAUSE).await;
    }
}
