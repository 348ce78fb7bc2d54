//! The record as Markdown. All text is escaped or in a code block, so none of it becomes markup.

use super::data::Record;
use crate::format;

impl Record {
    /// The record as a Markdown page.
    pub fn to_markdown(&self) -> String {
        let header = &self.header;
        let mut page = format!(
            "# Drill {}\n\nA {} drill, {}.\n",
            escape(&header.id),
            header.mode,
            escape(&self.summary())
        );
        if let Some(description) = &header.description {
            page += &format!("\nPurpose: {}\n", escape(description));
        }
        let known = [
            ("operator", Some(&header.operator)),
            ("observer", Some(&header.observer)),
            ("seed", Some(&header.seed)),
            ("digest", self.digest.as_ref()),
            ("start", header.start.as_ref()),
            ("planned end", header.planned_end.as_ref()),
            ("real end", self.end.as_ref()),
            ("rollback action", header.rollback_action.as_ref()),
        ];
        let known = known
            .into_iter()
            .filter_map(|(label, fact)| Some((label, fact?.clone())));
        let stops = header
            .stop_conditions
            .iter()
            .map(|condition| ("stop condition", condition.clone()));
        let facts = known
            .chain(stops)
            .chain(self.facts())
            .map(|(label, fact)| [label.to_owned(), fact]);
        table(&mut page, "Plan and outcome", ["Item", "Detail"], facts);

        let findings = self.hypotheses.iter().map(|finding| {
            let note = finding.note.clone().unwrap_or_default();
            [
                finding.id.clone(),
                finding.claim.clone(),
                finding.verdict.to_string(),
                finding.evidence(),
                note,
            ]
        });
        table(
            &mut page,
            "Hypotheses",
            ["Id", "Claim", "Verdict", "Evidence", "Note"],
            findings,
        );
        table(
            &mut page,
            "Guards",
            ["Guard"],
            self.guards.iter().map(|guard| [guard.to_string()]),
        );

        let problems = [
            ("refused", &self.refusals),
            ("error", &self.errors),
            ("warning", &self.warnings),
        ];
        let problems = problems
            .iter()
            .flat_map(|(kind, items)| items.iter().map(|item| [(*kind).to_owned(), item.clone()]));
        table(&mut page, "Problems", ["Kind", "Detail"], problems);

        let sources = (header.sources.iter()).map(|it| [it.name.clone(), it.value.clone()]);
        table(&mut page, "Sources", ["Item", "URL or selector"], sources);

        let entries = self.timeline.entries().iter();
        let entries = entries.map(|entry| {
            [
                format!("{:.1}", entry.at),
                entry.phase.to_string(),
                entry.detail.clone(),
            ]
        });
        table(
            &mut page,
            "Timeline",
            ["Seconds from injection", "Phase", "Detail"],
            entries,
        );

        let actions = self.review.actions.iter();
        let actions = actions.map(|action| {
            [
                action.text.clone(),
                action.answers(),
                action.owner.clone(),
                action.due.clone(),
            ]
        });
        table(
            &mut page,
            "Actions",
            ["Action", "For", "Owner", "Due"],
            actions,
        );

        let confirmed = self
            .review
            .confirmed_by
            .iter()
            .map(|name| ["confirmed by".to_owned(), name.clone()]);
        let lapsed = self.review.lapsed.iter();
        let lapsed = lapsed.map(|name| ["lapsed when the record changed".to_owned(), name.clone()]);
        let missing = self
            .review_missing()
            .into_iter()
            .map(|missing| ["still needs".to_owned(), missing]);
        let title = if self.review.complete {
            "Review: complete"
        } else {
            "Review: open"
        };
        table(
            &mut page,
            title,
            ["Item", "Detail"],
            confirmed.chain(lapsed).chain(missing),
        );
        if let Some(file) = &header.file {
            page += "\n## The drill file\n\n";
            // No text can end an indented block, as three backticks would end a fenced one.
            for line in file.lines().filter(|line| !line.trim().is_empty()) {
                page += &format!("    {}\n", format::one_line(line));
            }
        }
        page
    }
}

/// Appends a section, unless it has no rows.
fn table<const N: usize>(
    page: &mut String,
    title: &str,
    columns: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) {
    let rows: String = rows
        .map(|row| format!("| {} |\n", row.map(|cell| escape(&cell)).join(" | ")))
        .collect();
    if !rows.is_empty() {
        *page += &format!(
            "\n## {title}\n\n| {} |\n|{}\n{rows}",
            columns.join(" | "),
            "---|".repeat(N)
        );
    }
}

fn escape(text: &str) -> String {
    let letters: Vec<char> = format::one_line(text).chars().collect();
    let mut escaped = String::new();
    for (index, &letter) in letters.iter().enumerate() {
        let next = letters.get(index + 1);
        let in_word = index > 0
            && letters[index - 1].is_alphanumeric()
            && next.is_some_and(|next| next.is_alphanumeric());
        // These two are left alone where they cannot be markup, which keeps conditions readable.
        match letter {
            '_' if in_word => escaped.push(letter),
            '<' if matches!(next, Some(' ' | '=')) => escaped.push(letter),
            '<' => escaped.push_str("&lt;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '&' | '~' | '#' | '$' => {
                escaped.extend(['\\', letter])
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}
