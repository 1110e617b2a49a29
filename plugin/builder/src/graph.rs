//! What a handle stands for: one function, and the declarations of its module.

use crate::boundary::{Done, Given, Lent, c_string};
use crate::tree::{AT_END, NodeId, Tree};
use docc_sdfg::{
    AliasClass, Condition, ContainerId, Expr, Memlet, Module, Node, Operand, Operation, Place,
    Sdfg, parse, verify_view,
};
use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::CString;
use std::fmt::Display;

pub struct Graph {
    /// Its body is empty, because the tree has that.
    pub sdfg: Sdfg,
    pub tree: Tree,
    /// It has no functions.
    pub module: Module,
    pub is_view: bool,
    /// A set, so that reading the same thing again takes no more memory.
    lent: RefCell<HashSet<CString>>,
}

impl Graph {
    pub fn new(serial: u32) -> Graph {
        let (sdfg, module, is_view, lent) = Default::default();
        Graph { sdfg, tree: Tree::new(serial), module, is_view, lent }
    }

    /// Takes over a function, in a graph that is still empty.
    pub fn load(&mut self, mut sdfg: Sdfg) -> Done {
        for node in std::mem::take(&mut sdfg.body) {
            self.tree.insert(node, self.tree.root(), AT_END)?;
        }
        self.sdfg = sdfg;
        Ok(())
    }

    pub fn function(&self) -> Done<Sdfg> {
        Ok(self.sdfg.around(self.tree.body(self.tree.root())?))
    }

    /// A C string that lasts as long as the graph.
    pub fn lend(&self, text: impl Display) -> Lent {
        let (text, mut lent) = (c_string(&text.to_string()), self.lent.borrow_mut());
        if !lent.contains(&text) {
            lent.insert(text.clone());
        }
        lent.get(&text).expect("it was just added").as_c_str().into()
    }

    /// Verifies the declarations, the guard and some nodes, so that a mistake is reported by the
    /// call that makes it. What depends on a node's surroundings has to wait.
    pub fn check(&mut self, nodes: Vec<Node>) -> Done {
        self.sdfg.body = nodes;
        let verified = verify_view(&self.sdfg);
        self.sdfg.body.clear();
        Ok(verified?)
    }

    pub fn append(&mut self, parent: NodeId, node: Node) -> Done<NodeId> {
        self.tree.insert(node, parent, AT_END)
    }

    pub fn append_operation(&mut self, parent: NodeId, operation: Operation) -> Done<NodeId> {
        self.check(vec![operation.clone().into()])?;
        self.tree.insert_operation(operation, parent, AT_END)
    }

    pub fn class(&self, number: u32) -> Done<AliasClass> {
        match number < self.sdfg.class_count() {
            true => Ok(AliasClass::from_u32(number)),
            false => Err(format!("the alias class {number} is not declared").into()),
        }
    }

    pub fn expr(&self, text: Given) -> Done<Expr> {
        Ok(parse::expr(&self.sdfg, text.required()?)?)
    }

    pub fn condition(&self, text: Given) -> Done<Condition> {
        Ok(parse::condition(&self.sdfg, text.required()?)?)
    }

    pub fn container(&self, text: &str) -> Done<ContainerId> {
        let id = parse::operand(&self.sdfg, text)?.as_scalar();
        id.ok_or_else(|| format!("`{text}` is no container").into())
    }

    pub fn operands(&self, list: Given) -> Done<Vec<Operand>> {
        parse::items(list.or_empty()?).map(|item| Ok(parse::operand(&self.sdfg, item)?)).collect()
    }

    pub fn memlet(&self, text: &str) -> Done<Memlet> {
        match parse::operand(&self.sdfg, text)? {
            Operand::Memory(memlet) => Ok(memlet),
            _ => Err(format!("`{text}` is no memlet").into()),
        }
    }

    pub fn place(&self, text: Given) -> Done<Option<Place>> {
        let Some(text) = text.optional()? else { return Ok(None) };
        match parse::operand(&self.sdfg, text)? {
            Operand::Scalar(id) => Ok(Some(Place::Scalar(id))),
            Operand::Memory(memlet) => Ok(Some(Place::Memory(memlet))),
            _ => Err(format!("`{text}` is neither a variable nor a memlet").into()),
        }
    }
}
