//! Symbolic values.

use docc_sdfg::{Condition, ContainerId, Expr, Reason};
use std::collections::BTreeSet;

/// Conditions on parameters, without which a value is not what it says.
pub type Needs = BTreeSet<(Reason, Condition)>;

/// An integer that equals `expr` modulo its width.
#[derive(Clone)]
pub struct Integer {
    pub expr: Expr,
    /// Read as signed, it is `expr` itself.
    pub exact: bool,
    pub needs: Needs,
}

#[derive(Clone)]
pub struct Address {
    pub base: ContainerId,
    pub offset: Expr,
    pub in_bounds: bool,
    pub needs: Needs,
}

#[derive(Clone)]
pub enum Value {
    Integer(Integer),
    Address(Address),
    Test(Condition, Needs),
}

impl Integer {
    pub fn exactly(expr: Expr) -> Integer {
        Integer { expr, exact: true, needs: Needs::new() }
    }

    pub fn combine(self, other: Integer, operator: impl FnOnce(&Expr, &Expr) -> Expr) -> Integer {
        Integer {
            expr: operator(&self.expr, &other.expr),
            exact: self.exact && other.exact,
            needs: &self.needs | &other.needs,
        }
    }
}

impl Address {
    pub fn of(base: ContainerId) -> Address {
        Address { base, offset: Expr::default(), in_bounds: true, needs: Needs::new() }
    }

    pub fn as_number(&self) -> Expr {
        &self.offset + self.base
    }
}

impl Value {
    pub fn for_each_symbol(&self, visit: &mut impl FnMut(ContainerId)) {
        match self {
            Value::Integer(integer) => integer.expr.for_each_symbol(visit),
            Value::Address(address) => {
                visit(address.base);
                address.offset.for_each_symbol(visit);
            }
            Value::Test(condition, _) => condition.for_each_read(visit),
        }
    }

    pub fn mentions(&self, wanted: &impl Fn(ContainerId) -> bool) -> bool {
        let mut found = false;
        self.for_each_symbol(&mut |id| found |= wanted(id));
        found
    }

    pub fn needs(&self) -> &Needs {
        match self {
            Value::Integer(Integer { needs, .. })
            | Value::Address(Address { needs, .. })
            | Value::Test(_, needs) => needs,
        }
    }

    /// The value as a number; `None` for a test.
    pub fn as_number(&self) -> Option<Expr> {
        match self {
            Value::Integer(integer) => Some(integer.expr.clone()),
            Value::Address(address) => Some(address.as_number()),
            Value::Test(..) => None,
        }
    }

    pub fn base(&self) -> Option<ContainerId> {
        match self {
            Value::Address(address) => Some(address.base),
            _ => None,
        }
    }

    pub fn is_small(&self) -> bool {
        let mut leaves = 0;
        if let Value::Test(condition, _) = self {
            condition.for_each_leaf(&mut |_| leaves += 1);
        }
        leaves <= 16 && self.needs().len() <= 64 && self.as_number().is_none_or(|n| n.is_small())
    }
}
