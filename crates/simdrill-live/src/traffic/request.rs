//! The request in `[traffic]`. No error and no `Debug` here shows a header's value or the body.

use crate::client::Url;
use crate::inject::Injector;
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use http_body_util::Full;
use simdrill_drills::internal::{OwnTraffic, Variables};
use std::fmt;

pub(super) struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    headers: HeaderMap,
    body: Bytes,
}

impl Request {
    pub(super) fn new(own: &OwnTraffic, variables: &Variables) -> Result<Self, Vec<String>> {
        let (line, headers) = (line(&own.request, variables), headers(own, variables));
        match (line, headers, variables.fill(&own.body)) {
            (Ok((method, url)), Ok(headers), Ok(body)) => Ok(Self {
                method,
                url,
                headers,
                body: body.into(),
            }),
            (line, headers, body) => {
                let problems = [
                    ("request", line.err()),
                    ("headers", headers.err()),
                    ("body", body.err()),
                ];
                let told =
                    |(key, why): (_, Option<String>)| Some(format!("[traffic] `{key}` {}", why?));
                Err(problems.into_iter().filter_map(told).collect())
            }
        }
    }

    pub(super) fn build(&self) -> http::Request<Full<Bytes>> {
        let mut request = http::Request::new(Full::new(self.body.clone()));
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.url.uri().clone();
        *request.headers_mut() = self.headers.clone();
        request
    }
}

/// The line is split before it is filled, so that no value can change the method.
fn line(text: &str, variables: &Variables) -> Result<(Method, Url), String> {
    let (method, url) = (text.trim().split_once(char::is_whitespace)).unwrap_or(("GET", text));
    let method = (method.to_ascii_uppercase().parse())
        .map_err(|_| r#"must be a method and a URL, such as "GET http://127.0.0.1:8081/""#)?;
    Ok((method, Url::written(url, variables, Url::parse)?))
}

fn headers(own: &OwnTraffic, variables: &Variables) -> Result<HeaderMap, String> {
    let name_of = |name: &str| {
        (name.trim().parse::<HeaderName>())
            .map_err(|_| "has a name that HTTP does not allow".to_owned())
    };
    let tenant_header = name_of(
        own.tenant_header
            .as_deref()
            .unwrap_or(Injector::TENANT_HEADER),
    )?;
    let mut headers = HeaderMap::new();
    let mut add = |name: HeaderName, value: &str| {
        let mut value = HeaderValue::from_bytes(value.trim().as_bytes())
            .map_err(|_| format!("has a line end or a control character in {name}"))?;
        value.set_sensitive(true);
        (headers.try_append(name, value)).map_err(|_| "has too many fields".to_owned())
    };
    for (name, value) in &own.headers {
        let name = name_of(name)?;
        if [&tenant_header, &CONTENT_LENGTH, &TRANSFER_ENCODING].contains(&&name) {
            return Err(format!(
                "must leave out {name}, which the drill sets itself"
            ));
        }
        add(name, &variables.fill(value)?)?;
    }
    if let Some(tenant) = &own.tenant {
        add(tenant_header, tenant)?;
    }
    (headers.entry(USER_AGENT)).or_insert(HeaderValue::from_static("simdrill"));
    Ok(headers)
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.method, self.url)
    }
}
