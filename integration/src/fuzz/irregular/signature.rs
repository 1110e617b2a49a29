//! The ways in which a function comes by the prelude's variables.

use crate::fuzz::dice::Dice;
use crate::fuzz::spelling::{mentions, spell};

const SIZES: &str = "n height width m radius steps claimed";
/// These are also reached through pointers in memory, so they are never `restrict`.
const SHARED: &str = "w nodes";
const ARRAYS: &str = "x y ping pong z work total setting rows start adjacent col near order key out \
    bound where maybe next mark late divisor bytes bins tally points";

/// The variables that `code` uses. Macros hide `n`.
fn used(code: &str) -> Vec<&'static str> {
    let all = [SIZES, SHARED, ARRAYS].into_iter().flat_map(str::split_whitespace);
    all.filter(|&name| name == "n" || mentions(code, name)).collect()
}

fn declarations(names: &[&str], restricts: bool) -> Vec<String> {
    let declare = |name: &&str| {
        let qualifier = if restricts && mentions(ARRAYS, name) { " restrict" } else { "" };
        format!("__typeof__({name}){qualifier} {name}")
    };
    names.iter().map(declare).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    Arguments,
    Restricted,
    Fields,
    Globals,
}

impl Passing {
    pub fn any(dice: &Dice) -> Self {
        dice.weighted(&[
            (6, Self::Arguments),
            (2, Self::Restricted),
            (2, Self::Fields),
            (1, Self::Globals),
        ])
    }

    /// The kernel, and a function without arguments that calls it.
    pub fn kernel(self, name: &str, body: &str) -> String {
        let names = used(body);
        let (declared, list) = (declarations(&names, self == Self::Restricted), names.join(", "));
        let (mut before, mut after) = (String::new(), String::new());
        let (parameters, arguments) = match self {
            Self::Arguments | Self::Restricted => (declared.join(", "), list),
            Self::Globals => ("void".into(), String::new()),
            Self::Fields => {
                before = format!("struct {name} {{ {}; }};\n", declared.join("; "));
                // `next` is also a field of a node.
                for field in names.iter().filter(|&&field| field != "next") {
                    before += &format!("#define {field} (given->{field})\n");
                    after += &format!("#undef {field}\n");
                }
                (format!("struct {name} *given"), format!("&(struct {name}){{{list}}}"))
            }
        };
        format!(
            "\n{before}NOINLINE T {name}({parameters}) {{\nT result = 0;\n{body}\nreturn result;\n}}\n\
             {after}PLAIN T call_{name}(void) {{ return {name}({arguments}); }}\n"
        )
    }
}

/// A function that does `code` to `v`, and the statement that calls it.
pub fn helper(dice: &Dice, name: &str, code: &str) -> (String, String) {
    let names = used(code);
    let (parameters, list) = (declarations(&names, false).join(", "), names.join(", "));
    let linkage = spell(dice, "«NOINLINE¦NOINLINE static‼__attribute__((weak))¦static»");
    if dice.percent(70) || mentions(code, "return") {
        let body = format!("{{ {code} }}\nreturn v;");
        let definition = format!("\n{linkage} T {name}({parameters}, J i, T v) {{\n{body}\n}}\n");
        (definition, format!("v = {name}({list}, i, v);"))
    } else {
        let body = format!("T v = *place;\n{{ {code} }}\n*place = v;");
        let definition =
            format!("\n{linkage} void {name}({parameters}, J i, T *place) {{\n{body}\n}}\n");
        (definition, format!("{name}({list}, i, &v);"))
    }
}
