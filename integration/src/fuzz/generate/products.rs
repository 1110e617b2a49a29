//! Nests shaped like a matrix product, in every spelling, and near misses that are not one.

use super::arrays::{ArrayId, Element, Place};
use super::expressions::call;
use super::kernel::Kernel;
use super::loops::Range;
use super::subscripts::Axis;
use super::types::Ty;
use super::values::Value;
use crate::fuzz::dice::when;

/// Enough for two long extents, or for one and two middling ones.
const WORK_LIMIT: i64 = 500_000;

/// The loops of `C[i][j] += A[i][k] * B[k][j]`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Batch,
    I,
    J,
    K,
}

use Role::{Batch, I, J, K};

/// How two elements make a term, and how terms add up.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Algebra {
    Sum,
    Difference,
    MinPlus,
    MaxMin,
    XorAnd,
    Distance,
}

/// What makes the nest something other than a product.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flaw {
    ReadsOutput,
    Decays,
    Overwrites,
    Convolves,
    ThirdSubscript,
    Skips,
    SecondStatement,
}

/// One operand: the loops along its subscripts, and its array once it has been used.
struct Matrix {
    roles: Vec<Role>,
    element: Element,
    array: Option<ArrayId>,
}

struct Product {
    order: Vec<Role>,
    /// The roles of the enclosing loops.
    open: Vec<Role>,
    /// By role, so that a prologue covers what the product does.
    ranges: [Option<Range>; 4],
    a: Matrix,
    b: Matrix,
    c: Matrix,
    sum_ty: Ty,
    algebra: Algebra,
    flaw: Option<Flaw>,
    /// `B` is `A` again, transposed.
    gram: bool,
    /// The scalar that collects the terms, unless `C` does.
    accumulator: Option<Place>,
    /// An element of `A` that was loaded outside the innermost loop.
    hoisted: Option<Value>,
}

impl Product {
    /// Whether `C` holds signed sums, which stay small only if nothing else is done to them.
    fn is_tallied(&self) -> bool {
        matches!(self.c.element, Element::Tally(_))
    }
}

impl Kernel<'_> {
    pub fn product(&mut self) {
        let mut product = self.plan_product();
        let all = product.order.clone();
        if self.dice.percent(12) {
            // The product's own loops choose the extents, so write them first and put them second.
            let main = self.scope(|this| this.descend(&mut product, &all));
            self.over_output(&mut product, &all, Self::initialise);
            self.lines.extend(main.iter().map(|line| line[2..].into()));
        } else {
            self.descend(&mut product, &all);
        }
    }

    fn plan_product(&mut self) -> Product {
        let (dice, ty) = (self.dice, self.element_ty);
        let mut order = vec![I, J, K];
        if dice.percent(75) {
            dice.shuffle(&mut order);
        }
        let batched = dice.percent(15);
        if batched {
            order.insert(0, Batch);
        }
        let wide = if ty.is_float() { Ty::F64 } else { dice.pick(&[Ty::I32, Ty::U32, Ty::I64]) };
        let sum_ty = if dice.percent(if ty.is_float() { 12 } else { 50 }) { wide } else { ty };
        let matrix = |mut roles: Vec<Role>, element, batch: i64| {
            if dice.percent(25) {
                roles.reverse();
            }
            if batched && dice.percent(batch) {
                roles.insert(0, Batch);
            }
            Matrix { roles, element, array: None }
        };
        let b_ty = if dice.percent(90) { ty } else { self.any_type() };
        let flawed = dice.percent(12) || self.risky();
        let flaws = [
            Flaw::ReadsOutput,
            Flaw::Decays,
            Flaw::Overwrites,
            Flaw::Convolves,
            Flaw::ThirdSubscript,
            Flaw::Skips,
            Flaw::SecondStatement,
        ];
        let algebra = dice.weighted(&[
            (14, Algebra::Sum),
            (2, Algebra::Difference),
            (1, Algebra::MinPlus),
            (1, Algebra::MaxMin),
            (when(!ty.is_float(), 1), Algebra::XorAnd),
            (1, Algebra::Distance),
        ]);
        let signed_sum = matches!(sum_ty, Ty::I32 | Ty::I64) && algebra == Algebra::Sum;
        let tallied = signed_sum && !flawed && ty.bits() < sum_ty.bits();
        let output = if tallied { Element::Tally(sum_ty) } else { Element::Number(sum_ty) };
        Product {
            order,
            open: Vec::new(),
            ranges: Default::default(),
            a: matrix(vec![I, K], Element::Number(ty), 85),
            b: matrix(vec![K, J], Element::Number(b_ty), 60),
            c: matrix(vec![I, J], output, 90),
            sum_ty,
            algebra,
            flaw: flawed.then(|| dice.pick(&flaws)),
            gram: dice.percent(10),
            accumulator: None,
            hoisted: None,
        }
    }

    /// Writes the loops in `rest`, with any prologue and epilogue that fit around them.
    fn descend(&mut self, product: &mut Product, rest: &[Role]) {
        let Some(&role) = rest.first() else { return self.multiply_add(product) };
        let dice = self.dice;
        if rest == [J] && product.flaw.is_none() && dice.percent(35) {
            let (value, name) = (self.left_factor(product), self.fresh("t"));
            self.line(format!("{} {name} = {value};", value.ty));
            product.hoisted = Some(Value::atom(name, value.ty).within(value.bits));
        }
        let inner = |this: &mut Self, product: &mut Product| {
            this.product_loop(product, role, |this, product| this.descend(product, &rest[1..]));
        };
        if rest == [K] && dice.percent(65) {
            return self.accumulate_in_scalar(product, inner);
        }
        // Around the loop over `k`, each element of `C` is met just once.
        if role == K && rest.len() < 3 && dice.percent(45) {
            self.over_output(product, rest, Self::initialise);
        }
        inner(self, product);
        if role == K && !product.is_tallied() && dice.percent(15) {
            self.over_output(product, rest, |this, place| {
                let value = this.finish(&Value::from(place), place);
                this.assign(place, &value);
            });
        }
    }

    fn accumulate_in_scalar(
        &mut self,
        product: &mut Product,
        inner: impl FnOnce(&mut Self, &mut Product),
    ) {
        let (ty, name, place) = (product.sum_ty, self.fresh("s"), self.output(product));
        let resumes = self.dice.percent(30);
        self.line(format!("{ty} {name} = {};", if resumes { &place.text } else { "0" }));
        product.accumulator = Some(Place { text: name.clone(), ty });
        inner(self, product);

        let sum = Value::atom(name, ty);
        let plain = resumes || product.is_tallied();
        match self.dice.arm(&[3, when(!plain, 2), when(!plain, 3)]) {
            0 => self.assign(&place, &sum),
            1 => self.update(&place, "+", &sum),
            _ => {
                let value = self.finish(&sum, &place);
                self.assign(&place, &value);
            }
        }
    }

    /// Loops over the roles in `roles` other than `k`, around a statement on the element of `C`.
    fn over_output(&mut self, product: &mut Product, roles: &[Role], body: fn(&mut Self, &Place)) {
        match roles {
            [K, rest @ ..] => self.over_output(product, rest, body),
            [role, rest @ ..] => self.product_loop(product, *role, |this, product| {
                this.over_output(product, rest, body);
            }),
            [] => {
                let place = self.output(product);
                match product.is_tallied() {
                    true => self.assign(&place, &Value::integer(0)),
                    false => body(self, &place),
                }
            }
        }
    }

    fn initialise(&mut self, place: &Place) {
        match self.dice.arm(&[4, 3, 1]) {
            0 => self.line(format!("{} = 0;", place.text)),
            1 => {
                let beta = self.scalar(place.ty);
                self.update(place, "*", &beta);
            }
            _ => {
                let bias = self.leaf(place.ty);
                self.assign(place, &bias);
            }
        }
    }

    /// Scaling, a bias or a clamp, on a finished sum.
    fn finish(&mut self, sum: &Value, place: &Place) -> Value {
        let ty = place.ty;
        match self.dice.below(3) {
            0 => {
                let (alpha, beta) = (self.scalar(ty), self.scalar(ty));
                let old = self.arithmetic(&beta, "*", &Value::from(place));
                self.arithmetic(&self.arithmetic(&alpha, "*", sum), "+", &old)
            }
            1 => {
                let bias = self.leaf(ty);
                self.arithmetic(sum, "+", &bias)
            }
            _ => sum.extreme(">", &Value::integer(0)),
        }
    }

    fn product_loop(
        &mut self,
        product: &mut Product,
        role: Role,
        body: impl FnOnce(&mut Self, &mut Product),
    ) {
        let known = product.ranges[role as usize].take();
        let whole = known.unwrap_or_else(|| match role {
            Batch => Range::up_to(self.symbol("batch", self.per_call(&[2, 3, 5], &[0, 1]))),
            _ => Range::up_to(self.size(WORK_LIMIT)),
        });
        let mut range = product.ranges[role as usize].insert(whole).clone();
        let outer = product.open.iter().rposition(|open| ![Batch, K].contains(open));
        if let Some(outer) = outer.filter(|_| self.dice.percent(if role == K { 4 } else { 10 })) {
            let diagonal = self.loops[outer].counter.offset(self.dice.between(0, 1));
            if self.dice.percent(50) && self.affords(diagonal.hull().high) {
                range.end = diagonal;
            } else {
                range.first = diagonal;
            }
        } else if self.odd() && self.dice.percent(20) {
            self.vary(&mut range);
        }
        product.open.push(role);
        self.repeat(range, |this| body(this, product));
        product.open.pop();
    }

    fn multiply_add(&mut self, product: &mut Product) {
        let sum = product.accumulator.clone().unwrap_or_else(|| self.output(product));
        let a = product.hoisted.clone().unwrap_or_else(|| self.left_factor(product));
        let b = self.right_factor(product).in_kind(a.ty);
        let (a, b) = if self.dice.percent(85) { (a, b) } else { (b, a) };
        let (old, term) = (Value::from(&sum), self.arithmetic(&a, "*", &b));
        match (product.flaw, product.algebra) {
            (Some(Flaw::Overwrites), _) => self.assign(&sum, &term),
            (Some(Flaw::Decays), _) => {
                let half = old.infix("/", &Value::integer(2));
                self.assign(&sum, &self.arithmetic(&half, "+", &term));
            }
            (Some(Flaw::Skips), _) => {
                let head = format!("if ({})", self.condition());
                self.block(&head, |this| this.update(&sum, "+", &term));
            }
            _ if product.is_tallied() => {
                self.tally(&sum, &term, self.most_trips_from(0));
            }
            (_, Algebra::Sum) if self.dice.percent(10) => {
                self.assign(&sum, &self.arithmetic(&term, "+", &old));
            }
            (_, Algebra::Sum) if sum.ty.is_float() && self.dice.percent(5) => {
                self.assign(&sum, &call("fma", sum.ty, &[a, b, old]));
            }
            (_, Algebra::Sum) => self.update(&sum, "+", &term),
            (_, Algebra::Difference) => self.update(&sum, "-", &term),
            (_, Algebra::MinPlus) => {
                self.assign(&sum, &self.arithmetic(&a, "+", &b).extreme("<", &old));
            }
            (_, Algebra::MaxMin) => self.assign(&sum, &a.extreme("<", &b).extreme(">", &old)),
            (_, Algebra::XorAnd) => self.update(&sum, "^", &a.infix("&", &b)),
            (_, Algebra::Distance) => {
                let gap = self.arithmetic(&a, "-", &b);
                self.update(&sum, "+", &self.arithmetic(&gap, "*", &gap));
            }
        }
        if product.flaw == Some(Flaw::SecondStatement) {
            // As in a symmetric product, which also updates the mirrored element.
            let mirrored = self.element(&mut product.c, &product.open, &[(I, K)]);
            self.update(&mirrored, "-", &term);
        }
    }

    fn left_factor(&mut self, product: &mut Product) -> Value {
        let place = match product.flaw {
            Some(Flaw::ReadsOutput) => self.element(&mut product.c, &product.open, &[(J, K)]),
            _ => self.element(&mut product.a, &product.open, &[]),
        };
        let mut value = Value::from(&place);
        if value.ty.bits() < product.sum_ty.bits() && self.dice.percent(50) {
            value = value.cast(product.sum_ty);
        }
        if self.dice.percent(20) {
            let alpha = self.scalar(value.ty);
            value = self.arithmetic(&alpha, "*", &value);
        }
        value
    }

    fn right_factor(&mut self, product: &mut Product) -> Value {
        let level = |role| level_of(&product.open, role);
        let home = match product.flaw {
            Some(Flaw::Convolves) => vec![Axis::sum(level(I), level(K)), Axis::plain(level(J))],
            Some(Flaw::ThirdSubscript) => [I, K, J].map(|role| Axis::plain(level(role))).to_vec(),
            _ if product.gram => {
                return Value::from(&self.element(&mut product.a, &product.open, &[(I, J)]));
            }
            _ => return Value::from(&self.element(&mut product.b, &product.open, &[])),
        };
        let id = self.new_array(product.b.element, home);
        let subscripts = self.at_home(id);
        Value::from(&self.place(id, &subscripts))
    }

    fn output(&mut self, product: &mut Product) -> Place {
        let place = self.element(&mut product.c, &product.open, &[]);
        self.arrays[product.c.array.expect("`C` has just been used")].written = Some(self.nest);
        place
    }

    /// The matrix's element for the open loops, with some roles replaced by others.
    fn element(&mut self, matrix: &mut Matrix, open: &[Role], swaps: &[(Role, Role)]) -> Place {
        let axis = |role: &Role| {
            let swapped = swaps.iter().find(|swap| swap.0 == *role).map_or(*role, |swap| swap.1);
            Axis::plain(level_of(open, swapped))
        };
        let axes: Vec<_> = matrix.roles.iter().map(axis).collect();
        let id = *matrix.array.get_or_insert_with(|| self.new_array(matrix.element, axes.clone()));
        self.arrays[id].shared = false;
        // An array that would have been too large has lost its first subscripts.
        let subscripts = self.subscripts(&axes[axes.len() - self.arrays[id].home.len()..]);
        self.place(id, &subscripts)
    }
}

fn level_of(open: &[Role], role: Role) -> usize {
    open.iter().position(|open| *open == role).expect("an operand is used inside its loops")
}
