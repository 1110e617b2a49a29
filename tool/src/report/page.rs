//! The report as one HTML page, with no script and nothing to fetch.

use super::build::{Build, Loop};
use super::drawing;
use super::profile::Run;
use std::collections::{BTreeMap, BTreeSet};

/// The lines shown before a loop, and after its first.
const BEFORE: u32 = 3;
const AFTER: u32 = 12;
/// Characters of one line of source.
const MAX_LINE: usize = 400;
/// The page stays light enough for a browser.
const MOST_DRAWN: usize = 200;

pub fn escape(text: &str) -> String {
    let shown = docc_sdfg::Escaped(text).to_string();
    shown.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn class(is_optimised: bool) -> &'static str {
    if is_optimised { "optimised" } else { "left" }
}

pub fn render(build: &Build) -> String {
    let ranked: Vec<(usize, &Loop)> = build.ranked().into_iter().enumerate().collect();
    let problems: String = build
        .problems
        .iter()
        .map(|problem| format!("<p class=problem>Left out: {}</p>", escape(problem)))
        .collect();
    let alarm = build.alarm().map_or(String::new(), |(warning, lines)| {
        let lines: String = lines.iter().map(|line| format!("<li>{}", escape(line))).collect();
        format!("<div class=differs role=alert><strong>{warning}</strong><ul>{lines}</ul></div>")
    });
    let mut by_file = BTreeMap::<&str, Vec<(usize, &Loop)>>::new();
    for &(rank, one) in &ranked {
        by_file.entry(&one.at.path).or_default().push((rank, one));
    }
    let mut files: Vec<_> = by_file.into_iter().collect();
    files.sort_by_key(|(_, loops)| loops[0].0);
    let listings: String = files.iter().map(|(path, loops)| listing(build, path, loops)).collect();
    format!(
        "<!doctype html><html lang=en><meta charset=utf-8>\
         <meta name=viewport content=\"width=device-width\">\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <title>docc report</title><style>{}</style><h1>docc report</h1>{alarm}<p>{}</p>{problems}{}{listings}</html>\n",
        include_str!("style.css"),
        build.headline(),
        ranking(build, &ranked),
    )
}

fn ranking(build: &Build, ranked: &[(usize, &Loop)]) -> String {
    let longest = ranked.first().and_then(|(_, one)| one.seconds());
    let row = |&(rank, one): &(usize, &Loop)| {
        let time = longest.map_or(String::new(), |longest| match one.seconds() {
            Some(seconds) => format!(
                "<td class=time>{seconds:.3} s <meter value={seconds} max={longest}></meter>"
            ),
            None => "<td>".into(),
        });
        let names: BTreeSet<_> =
            one.verdicts.iter().map(|verdict| (!verdict.is_optimised, &verdict.name)).collect();
        let badge = |(is_left, name): (bool, &String)| {
            format!("<b class={}>{}</b> ", class(!is_left), escape(name))
        };
        let (place, function) = (escape(&build.place(&one.at)), escape(&one.function));
        let alarm =
            one.runs.iter().any(Run::differs).then(|| "<b class=differs>DIFFERENCE</b> ".into());
        let badges: String = alarm.into_iter().chain(names.into_iter().map(badge)).collect();
        format!(
            "<tr>{time}<td><a href=#loop{rank}>{place}</a><td><code>{function}</code><td>{badges}"
        )
    };
    let time = if longest.is_some() { "<th>Optimised time" } else { "" };
    let rows: String = ranked.iter().map(row).collect();
    format!(
        "<div class=ranking><table><tr>{time}<th>Loop<th>Function<th>Verdict{rows}</table></div>"
    )
}

/// The source is cut at each loop, whose notes stand beside the lines from there on.
fn listing(build: &Build, path: &str, loops: &[(usize, &Loop)]) -> String {
    let text = String::from_utf8_lossy(&build.sources[path]);
    let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
    let mut by_line = BTreeMap::<u32, Vec<(usize, &Loop)>>::new();
    loops.iter().for_each(|&one| by_line.entry(one.1.at.line).or_default().push(one));
    let code = |range: std::ops::Range<u32>, marked: &str| -> String {
        let line = |number: u32| {
            let text: String =
                lines.get(number.checked_sub(1)? as usize)?.chars().take(MAX_LINE).collect();
            let class = if number == range.start { marked } else { "" };
            Some(format!(
                "<span class=\"{class}\"><i>{number}</i>{}</span>",
                escape(&text.replace('\t', "    "))
            ))
        };
        format!("<pre>{}</pre>", range.clone().filter_map(line).collect::<String>())
    };
    let (mut html, mut shown) =
        (format!("<h2>{}</h2><div class=listing>", escape(build.short(path))), 1);
    for (&line, here) in &by_line {
        let next =
            by_line.range(line.saturating_add(1)..).next().map_or(u32::MAX, |(&next, _)| next);
        let start = line.saturating_sub(BEFORE).max(shown);
        let end =
            line.saturating_add(AFTER).min(next.saturating_sub(BEFORE)).max(line.saturating_add(1));
        let gap = if start > shown { "<hr>" } else { "" };
        let marked = class(here.iter().any(|(_, one)| one.is_optimised()));
        let notes: String = here.iter().map(|&(rank, one)| notes(rank, one)).collect();
        html += &format!(
            "{gap}{}<div></div>{}<div>{notes}</div>",
            code(start..line, ""),
            code(line..end, marked)
        );
        html.extend(here.iter().filter(|(rank, _)| *rank < MOST_DRAWN).map(|(_, one)| graphs(one)));
        shown = end;
    }
    html + "</div>"
}

fn notes(rank: usize, one: &Loop) -> String {
    let verdicts = one.verdicts.iter().map(|verdict| {
        let (name, sentence) = (escape(&verdict.name), escape(&verdict.sentence));
        // The remarks quote names between backticks.
        let spans = sentence.split('`').zip([["", ""], ["<code>", "</code>"]].into_iter().cycle());
        let sentence: String =
            spans.map(|(text, [open, close])| format!("{open}{text}{close}")).collect();
        format!("<p><b class={}>{name}</b> {sentence}</p>", class(verdict.is_optimised))
    });
    let runs = one.runs.iter().map(|run| {
        let class = if run.differs() { "differs" } else { "run" };
        format!("<p class={class}>{}</p>", escape(&run.to_string()))
    });
    format!("<aside id=loop{rank}>{}</aside>", verdicts.chain(runs).collect::<String>())
}

fn graphs(one: &Loop) -> String {
    let mut seen = BTreeSet::new();
    let regions = one.regions.iter().filter(|region| seen.insert(&region.summary));
    let draw = |region: &docc_sdfg::record::Region| {
        let Some(documents) = &region.graphs else {
            return "<p class=wide>Its SDFG is too large to draw.</p>".into();
        };
        let [before, after] = documents.each_ref().map(|text| match docc_sdfg::json::read(text) {
            Ok(sdfg) => drawing::draw(&sdfg),
            Err(error) => escape(&error.to_string()),
        });
        format!(
            "<details class=wide><summary>SDFG of line {}: {}</summary><div class=graphs>\
             <section><h3>Before scheduling</h3>{before}</section>\
             <section><h3>After scheduling</h3>{after}</section></div></details>",
            one.at.line,
            escape(&region.summary)
        )
    };
    regions.map(draw).collect()
}
