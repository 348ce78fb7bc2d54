//! The requests that an injection is narrowed to.

use http::Method;
use std::fmt;

#[derive(Debug, Clone, Default)]
pub(super) struct Scope {
    /// It covers every path under it. A `*` stands for any one segment.
    pub(super) route: Option<String>,
    pub(super) method: Option<String>,
}

impl Scope {
    pub(super) fn is_narrow(&self) -> bool {
        self.route.is_some() || self.method.is_some()
    }

    pub(super) fn covers(&self, method: &Method, path: &str) -> bool {
        let is_under = |route: &String| {
            let mut segments = path.split('/');
            (route.trim_end_matches('/').split('/'))
                .all(|wanted| (segments.next()).is_some_and(|it| wanted == "*" || wanted == it))
        };
        (self.method.as_ref()).is_none_or(|wanted| wanted.eq_ignore_ascii_case(method.as_str()))
            && self.route.as_ref().is_none_or(is_under)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.method.iter().chain(&self.route)).try_for_each(|part| write!(formatter, " {part}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_covers_whole_segments_and_all_under_them() {
        for (route, path, is_covered) in [
            ("/", "/orders", true),
            ("/orders", "/orders", true),
            ("/orders/", "/orders/7", true),
            ("/orders", "/orders-old", false),
            ("/orders/*/pay", "/orders/7/pay", true),
            ("/orders/*/pay", "/orders/7", false),
        ] {
            let scope = Scope {
                route: Some(route.into()),
                method: Some("post".into()),
            };
            assert_eq!(
                scope.covers(&Method::POST, path),
                is_covered,
                "{route} {path}"
            );
            assert!(!scope.covers(&Method::GET, path));
        }
    }
}
