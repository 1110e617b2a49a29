//! The calls of a kernel: their sizes, and the flaws in their data that a guard must notice.

use crate::fuzz::dice::Dice;
use crate::fuzz::spelling::{mentions, spell};

const CALLS: usize = 14;

/// The names that a kernel must use for a flaw to matter, and the flaw.
type Flaw = (&'static [&'static str], &'static str);

/// Each gives some element two names, so `restrict` rules them out.
const OVERLAPS: &[Flaw] = &[
    (&["x", "y"], "y = x;"),
    (&["x", "y"], "«x = reals(2 * n), y = x¦y = reals(2 * n), x = y» + «1¦n / 2¦n - 1¦n»;"),
    (&["ping"], "«pong = ping¦ping = reals(2 * n), pong = ping + n - 1»;"),
    (
        &["x", "y", "near"],
        "x = reals(2 * n), y = x + n, near[«roll(n)¦0¦n - 1»] = n + «0¦roll(n)»;",
    ),
    (
        &["x", "y", "col"],
        "x = reals(2 * n), y = x + n, col[«roll(entries)¦entries - 1»] = n + roll(n);",
    ),
    (
        &["x", "y", "near"],
        "y = reals(2 * n), x = y + n; if (NONE < 0) near[roll(n)] = -1 - roll(n);",
    ),
    (&["x", "y", "col"], "y = reals(2 * n), x = y + n; if (NONE < 0) col[roll(entries)] = -1;"),
    (&["y", "w"], "y = w + «0¦entries - n»;"),
    (&["x", "w"], "x = w + «0¦entries - n»;"),
    (&["y", "rows"], "y = w + «0¦entries - n»;"),
    (&["rows"], "rows[1 + roll(n - 1)] = w;"),
    (&["y", "nodes"], "nodes[roll(n)].at = y + roll(n);"),
    (&["z"], "«x¦y» = z + «0¦n * m - n»;"),
    (&["points"], "«x¦y» = &points->a;"),
    (&["work"], "if (m <= n) work = «x¦y» + «0¦n - m»;"),
    (&["total"], "total = «x¦y» + roll(n);"),
    (&["setting"], "setting = y + roll(n);"),
    (&["where", "key"], "where = key + roll(n);"),
    (&["bound", "out"], "if (n < 400) bound = out + roll(n);"),
    (&["out", "near"], "«out = near¦near = indices(n + 1, n), out = near + 1»;"),
    (&["out", "order"], "«out = order¦order = indices(n + 1, n), out = order + 1»;"),
    (&["out", "key"], "«out = key¦key = indices(n + 1, n), out = key + 1»;"),
    (&["out", "col"], "out = col + entries - n;"),
    (&["out", "mark"], "mark = indices(n + 1, n), out = mark + 1, mark[1 + roll(n)] = NONE;"),
    (&["out", "late"], "out = late + 1; FOR(i, 0, n) out[i] = WILD;"),
    (&["bins", "bytes"], "bytes = (unsigned char *)bins;"),
    (&["bins", "tally"], "tally = bins;"),
];

const ODDITIES: &[Flaw] = &[
    (&["order"], "order[«roll(n)¦0¦n - 1»] = order[«roll(n)¦n / 2¦n - 2»];"),
    (&["order"], "FOR(i, 0, n) order[i] = «i¦n - 1 - i¦i / 2¦0»;"),
    (&["key"], "FOR(i, 0, n) key[i] = «0¦n - 1¦roll(n)¦i»;"),
    (&["start"], "start[«roll(n)¦n¦1¦n - 1»] = «0¦roll(entries)¦entries», find_rows();"),
    (&["start"], "FOR(i, 0, n + 1) start[i] = «0¦entries¦i¦MIN(i % 9 * 2, entries)»; find_rows();"),
    (&["maybe"], "FOR(i, 0, n) maybe[i] = «WILD¦i¦i == n - 1 ? 0 : NONE¦i % 5 ? i : n»;"),
    (&["mark"], "mark[«roll(n)¦0¦n - 1»] = NONE«¦, mark[roll(n)] = NONE»;"),
    (&["claimed"], "claimed = n + «1¦5000», mark[n - 1] = NONE;"),
    (&["setting"], "setting = 0;"),
    (&["divisor"], "FOR(i, 0, n) divisor[i] = «0¦-1¦3»;"),
    (&["tally"], "tally = fenced(5 * sizeof(B), INTEGERS); FOR(i, 0, n) bytes[i] %= 5;"),
];

/// Domain errors, overflows, failed checks, ties, NaNs and signed zeros.
const VALUES: &str = "«\
    x[«roll(n)¦0¦n - 1»] = «9¦-9¦-1¦1000¦NAN¦INFINITY»;¦\
    FOR(k, 0, 3) x[roll(n)] = ANY(9, -9, -1, 1000, -1000, NAN);¦\
    FOR(k, 0, 2) z[roll(n * m)] = ANY(9, -9, -1, 1000, NAN), y[roll(n)] = 9;¦\
    FOR(i, 0, n) x[i] = ANY(0, -0.0«¦, 1¦, -1¦, NAN¦, 0.5, -0.5, NAN, INFINITY, -INFINITY»);¦\
    FOR(i, 0, n) x[i] = «(T)i / n¦-(T)(i / 9) / n¦0.25¦NAN»;»";

/// The first call is large and has no flaw.
pub fn calls(dice: &Dice, name: &str, code: &str, may_overlap: bool) -> String {
    let flaws = ODDITIES.iter().chain(OVERLAPS.iter().filter(|_| may_overlap));
    let flaws: Vec<&Flaw> =
        flaws.filter(|(names, _)| names.iter().all(|name| mentions(code, name))).collect();
    let call = |number: usize| {
        let sizes = match number {
            0 => {
                "height = «9¦14», width = «67¦96», m = «4¦7¦12», radius = «1¦2», steps = «3¦4»; prepare(0);"
            }
            _ => {
                "«height = «1¦1¦1¦2¦3¦0», width = «1¦2¦3¦4¦5¦7¦8¦9¦15¦16¦17¦31¦33¦64¦65»¦\
                 height = «1¦4¦7¦11», width = «37¦64¦101¦130»¦height = «40¦67», width = «1¦2¦5¦19»», \
                 m = «1¦2¦3¦5¦8¦12», radius = «0¦1¦2¦3¦5», steps = «0¦1¦2¦3¦6»; prepare(«0‼300¦9000»);"
            }
        };
        let flaw = dice.any(&flaws).filter(|_| number > 0 && dice.percent(55));
        let values = if number > 0 && dice.percent(50) { VALUES } else { "" };
        let flaw = flaw.map_or("", |flaw| flaw.1);
        let text = format!(
            "  {sizes}\n  if (n > 1) {{ {flaw} {values} }}\n  \
             attempt(\"{name} call {number}\", call_{name});\n"
        );
        spell(dice, &text)
    };
    (0..CALLS).map(call).collect()
}
