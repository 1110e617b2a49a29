//! A source whose branches, loops and jumps are grown freely. Some go the same way in every
//! iteration and some do not, and variables of either kind outlive them.

use crate::fuzz::dice::{Dice, when};
use crate::fuzz::spelling::spell;

const MAX_DEPTH: usize = 3;
const MAX_LOOPS: usize = 2;

/// `common` starts the same in all iterations, and `own` does not. `$` is a loop's counter.
const VARIABLES: &str = "T p = x[n - 1 - i], q = «1¦v * v¦(T)i / n»;
    unsigned common = «steps¦3», own = «bytes[i]¦i¦i * 2654435761u >> 9»; J k0 = 0, k1 = 1;";
const ENDING: &str = "v += «p + q¦p¦q» «¦+ common % 8» «¦+ own % 8» «¦+ k0¦+ k1¦+ k0 - k1»;";

const ARITHMETIC: &str = "«\
    «p¦q¦v» = «p¦q¦v» / (2 + «p * p¦q * q¦v * v») + «(T)0.3¦$ * (T)0.125¦common % 4¦x[i]»;¦\
    «p¦q¦v» = F(sqrt)(«1 + p * p¦1 + q * q‼v») - «(T)1.2¦q / 3¦v / 3»;¦\
    «p¦q¦v» = («p¦q» * «v¦p» - «q¦(T)0.7») * (T)0.4 «+¦-» «v¦q» * (T)0.3;»";
const OTHER: &str = "«\
    common = «common * 3 + $¦common + 1¦$¦7¦common + 1¦own»;¦\
    own = «own * 5 + common¦own >> 1¦own + (p > q)¦$¦CELL(v, 50)»;¦\
    { T was = p; p = q, q = was; }¦«p¦q» = «0¦v¦common % 4»;¦\
    «p¦q» += «x[(unsigned)$ % n]¦z[i * m + $ % m]¦work[common % m]¦x[own % n]¦points[common % n].b¦*total»;¦\
    { int by = «own % 4¦common % 3¦divisor[i]»; if (by) own += 1000 / by; }‼\
    y[i] «=¦+=» «p¦q»;¦points[i].a = p;¦result += p;¦q = F(«exp¦log¦cos»)(p);¦if (p > 9) die(i);¦\
    if (IS_INDEX(maybe[i])) p += x[near[maybe[i]]];¦bins[own % 16]++;»";

const TEST: &str = "«p > «0¦q¦(T)0.4»¦v < «(T)0.2¦q¦p»¦own & «1¦6»¦$ «==¦!=¦<» i¦$ > own % 5¦\
    common & «1¦2»¦m > «2¦6»¦$ % «2¦3»¦$ == radius¦work[$ % m] > 0»";
const LIMIT: &str = "«m¦m¦steps * 3¦«4¦10¦20»¦MIN(n, 20)¦1 + bytes[i] % 8¦MIN(i, 9)»";

pub fn grown(dice: &Dice) -> String {
    let place = Place { dice, depth: 0, loops: 0 };
    let (before, nest, after) = (place.block(0), place.repetition(), place.block(0));
    spell(dice, &format!("{VARIABLES}\n{before}{nest}{after}{ENDING}"))
}

#[derive(Clone, Copy)]
struct Place<'a> {
    dice: &'a Dice,
    depth: usize,
    loops: usize,
}

impl Place<'_> {
    fn with_a_counter(self, pattern: &str) -> String {
        pattern.replace('$', &format!("k{}", self.dice.below(self.loops.max(1))))
    }

    fn test(self) -> String {
        let [first, second] = [(); 2].map(|()| self.with_a_counter(TEST));
        format!("«{first}‼({first}) «&&¦||» ({second})»")
    }

    fn block(self, least: i64) -> String {
        (0..self.dice.between(least, least + 1)).map(|_| self.statement() + "\n").collect()
    }

    fn statement(self) -> String {
        let (may_nest, inner) = (self.depth < MAX_DEPTH, Self { depth: self.depth + 1, ..self });
        let may_repeat = may_nest && self.loops < MAX_LOOPS;
        match self.dice.arm(&[
            5,
            4,
            when(may_nest, 3),
            when(may_repeat, 1),
            when(self.loops > 0, 3),
        ]) {
            0 => self.with_a_counter(ARITHMETIC),
            1 => self.with_a_counter(OTHER),
            2 => {
                let (then, otherwise) = (inner.block(1), inner.block(0));
                format!("if ({}) {{\n{then}}} else {{\n{otherwise}}}", self.test())
            }
            3 => self.repetition(),
            _ => {
                let jump = self.with_a_counter("«break¦break¦continue¦goto after_$¦goto next_$»");
                format!("if ({}) {{ «¦{}» {jump}; }}", self.test(), self.with_a_counter(OTHER))
            }
        }
    }

    /// Every way round it counts, so it ends.
    fn repetition(self) -> String {
        let inner = Self { depth: self.depth + 1, loops: self.loops + 1, ..self };
        let body = inner.block(2) + &inner.with_a_counter(ARITHMETIC);
        let test = self.test();
        let whole = match self.dice.arm(&[3, 2, 1]) {
            0 => format!("for ($ = «0¦0¦1¦own % 3»; $ < {LIMIT}; $++) {{\n{body}\nnext_$:; }}"),
            1 => format!("$ = 0; while (({test}) && $++ < {LIMIT}) {{\n{body}\nnext_$:; }}"),
            _ => format!("$ = 0; do {{\n{body}\nnext_$:; }} while (++$ < {LIMIT} && ({test}));"),
        };
        format!("{{ __label__ next_$, after_$;\n{whole}\nafter_$:; }}")
            .replace('$', &format!("k{}", self.loops))
    }
}
