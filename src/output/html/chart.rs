//! Charts that have been laid out, as parts of a page or as SVG files of their own.

use std::ops::Add;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::fill;
use crate::Result;

/// Some charts, in order. A template sees them as their HTML.
#[derive(Clone, Default)]
pub struct Charts(Vec<Chart>);

#[derive(Clone)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
struct Chart {
    /// The name of its templates, without their extension.
    kind: &'static str,
    layout: Value,
    html: String,
}

impl Charts {
    pub(super) fn one(kind: &'static str, layout: Value) -> Result<Self> {
        Ok(Self(vec![Chart { kind, html: fill(&format!("{kind}.html"), &layout)?, layout }]))
    }

    #[cfg(feature = "cli")]
    /// The title of each, and its text as an SVG file.
    pub fn svg(&self) -> Result<Vec<(String, String)>> {
        let file = |Chart { kind, layout, .. }: &Chart| {
            Ok((layout["title"].as_str().unwrap_or_default().to_owned(), fill(&format!("{kind}.svg"), layout)? + "\n"))
        };
        self.0.iter().map(file).collect()
    }
}

impl Add<&Charts> for Charts {
    type Output = Self;

    fn add(mut self, more: &Self) -> Self {
        self.0.extend_from_slice(&more.0);
        self
    }
}

impl FromIterator<Charts> for Charts {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|charts| charts.0).collect())
    }
}

impl Serialize for Charts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.iter().map(|chart| chart.html.as_str()).collect::<String>())
    }
}
