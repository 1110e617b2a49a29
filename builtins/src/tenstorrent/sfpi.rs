//! `float` tasklets and branches as one straight line of SFPI, the vector unit's C++.

use super::FLOAT;
use docc_opt::{Variables, liveness};
use docc_sdfg::{
    BinaryOp, Condition, Constant, ContainerId, FloatPredicate, MathFn, Node, Operand, Operation,
    Sdfg, Tasklet, Type, visit,
};
use std::collections::BTreeMap;

/// The unit's programmable constants.
const CONSTANTS: usize = 3;

/// A vector or a comparison, as C++.
#[derive(Clone)]
pub struct Value {
    pub text: String,
    /// The statements whose registers it reads, and how many more it takes while it is used.
    sources: Vec<usize>,
    registers: usize,
}

impl Value {
    pub fn fetched(text: String) -> Value {
        Value { text, sources: Vec::new(), registers: 1 }
    }
}

pub struct Statement {
    pub text: String,
    last_use: usize,
    registers: usize,
}

#[derive(Default)]
pub struct Line {
    varying: Variables,
    /// Those that may be set before the launch, if their inputs do not vary.
    fixed: Variables,
    pub values: BTreeMap<ContainerId, Value>,
    pub statements: Vec<Statement>,
    pub on_host: Vec<Operation>,
    /// The host's values. Each has a register of its own, which is set before the rows.
    pub parameters: Vec<ContainerId>,
    pub has_arithmetic: bool,
}

impl Line {
    pub fn new(varying: Variables, fixed: Variables) -> Line {
        Line { varying, fixed, ..Line::default() }
    }

    /// `None` if the unit cannot run them.
    pub fn nodes(&mut self, sdfg: &mut Sdfg, nodes: &[Node], live_after: &Variables) -> Option<()> {
        nodes.iter().enumerate().try_for_each(|(index, node)| match node {
            Node::Block(operations) => {
                operations.iter().try_for_each(|one| self.operation(sdfg, one))
            }
            Node::IfElse { condition, then, otherwise } => {
                let live = liveness::before(&nodes[index + 1..], live_after);
                match condition.clone() {
                    Condition::Flag(flag) => self.branch(sdfg, flag, [then, otherwise], &live),
                    other => match other.negate() {
                        Condition::Flag(flag) => self.branch(sdfg, flag, [otherwise, then], &live),
                        _ => None,
                    },
                }
            }
            _ => None,
        })
    }

    /// Every lane takes both ways, and then chooses.
    fn branch(
        &mut self,
        sdfg: &mut Sdfg,
        flag: ContainerId,
        ways: [&[Node]; 2],
        live: &Variables,
    ) -> Option<()> {
        let (test, before) = (self.values.get(&flag)?.clone(), self.values.clone());
        let [then, otherwise] = ways.map(|way| {
            self.nodes(sdfg, way, live)?;
            Some(std::mem::replace(&mut self.values, before.clone()))
        });
        let (then, otherwise) = (then?, otherwise?);
        for id in &(&visit::assigned(ways[0]) | &visit::assigned(ways[1])) & live {
            (*sdfg.ty(id) == FLOAT).then_some(())?;
            let inputs = [test.clone(), then.get(&id)?.clone(), otherwise.get(&id)?.clone()];
            let chosen = self.tasklet(&Tasklet::Select, &inputs)?;
            self.values.insert(id, chosen);
        }
        Some(())
    }

    fn operation(&mut self, sdfg: &mut Sdfg, operation: &Operation) -> Option<()> {
        let (tasklet, output) = (operation.as_tasklet()?, operation.assigned()?);
        operation.loaded().next().is_none().then_some(())?;
        let may_trap = matches!(tasklet, Tasklet::Binary(op) if op.is_integer_division());
        if self.fixed.contains(&output)
            && !may_trap
            && !operation.reads(&|id| self.varying.contains(&id))
        {
            self.varying.remove(&output);
            self.on_host.push(operation.clone());
            return Some(());
        }
        let mut operands = operation.inputs.clone();
        let is_choice = *tasklet == Tasklet::Select;
        operands
            .iter()
            .skip(is_choice.into())
            .all(|one| sdfg.operand_type(one) == FLOAT)
            .then_some(())?;
        if is_choice {
            self.values.get(&operands[0].as_scalar()?)?;
        } else if *tasklet == Tasklet::Binary(BinaryOp::FDiv) {
            operands.splice(1.., self.reciprocal(sdfg, &operation.inputs[1])?);
        }
        let inputs: Vec<Value> =
            operands.iter().map(|one| self.read(one)).collect::<Option<_>>()?;
        let value = self.tasklet(tasklet, &inputs)?;
        self.values.insert(output, value);
        Some(())
    }

    /// The unit cannot divide. It gets two factors, since a huge divisor's reciprocal is subnormal.
    fn reciprocal(&mut self, sdfg: &mut Sdfg, divisor: &Operand) -> Option<[Operand; 2]> {
        divisor.as_scalar().is_none_or(|id| !self.varying.contains(&id)).then_some(())?;
        let number = |value: f32| Operand::Constant(Constant::Bits(FLOAT, value.to_bits().into()));
        let mut compute = |ty, tasklet, inputs| {
            let result = sdfg.add_variable("", ty);
            self.on_host.push(Operation::tasklet(result, tasklet, inputs));
            Operand::Scalar(result)
        };
        let size = compute(FLOAT, Tasklet::Math(MathFn::FAbs), vec![divisor.clone()]);
        let is_above = Tasklet::CompareFloat(FloatPredicate::Ogt);
        let is_huge =
            compute(Type::Int(1), is_above, vec![size, number(f32::MIN_POSITIVE.recip())]);
        let scale = compute(FLOAT, Tasklet::Select, vec![is_huge, number(0.25), number(1.0)]);
        let scaled =
            compute(FLOAT, Tasklet::Binary(BinaryOp::FMul), vec![divisor.clone(), scale.clone()]);
        Some([compute(FLOAT, Tasklet::Binary(BinaryOp::FDiv), vec![number(1.0), scaled]), scale])
    }

    pub fn read(&mut self, operand: &Operand) -> Option<Value> {
        match operand {
            Operand::Scalar(id) if self.varying.contains(id) => self.values.get(id).cloned(),
            Operand::Scalar(id) => {
                let index = self.parameters.iter().take_while(|known| *known != id).count();
                if index == self.parameters.len() {
                    self.parameters.push(*id);
                }
                Some(Value::fetched(match index {
                    ..CONSTANTS => format!("vFloat(sfpi::vConstFloatPrgm{index})"),
                    _ => format!("held{index}"),
                }))
            }
            Operand::Constant(constant) => {
                Some(Value::fetched(format!("number({})", super::tasklets::constant(constant))))
            }
            Operand::Memory(_) | Operand::Symbolic(..) => None,
        }
    }

    fn tasklet(&mut self, tasklet: &Tasklet, inputs: &[Value]) -> Option<Value> {
        let [a, b, c] = [0, 1, 2].map(|at| inputs.get(at).map_or("", |input| &input.text));
        let all: Vec<&Value> = inputs.iter().collect();
        let text = match tasklet {
            Tasklet::Copy | Tasklet::Freeze => return Some(inputs[0].clone()),
            Tasklet::CompareFloat(predicate) => {
                return Some(Value {
                    text: format!("{a} {} {b}", comparison(*predicate)?),
                    sources: inputs.iter().flat_map(|input| input.sources.clone()).collect(),
                    registers: 1 + inputs[0].registers + inputs[1].registers,
                });
            }
            Tasklet::Select => {
                let name = format!("t{}", self.statements.len());
                format!("{c}; v_if ({a}) {{ {name} = {b}; }} v_endif")
            }
            Tasklet::Binary(BinaryOp::FAdd) => format!("{a} + {b}"),
            Tasklet::Binary(BinaryOp::FSub) => format!("{a} - {b}"),
            Tasklet::Binary(BinaryOp::FMul) => format!("{a} * {b}"),
            Tasklet::Binary(BinaryOp::FDiv) => {
                let times = Tasklet::Binary(BinaryOp::FMul);
                let unscaled = self.tasklet(&times, &inputs[..2])?;
                return self.tasklet(&times, &[unscaled, inputs[2].clone()]);
            }
            Tasklet::FNeg => format!("-{a}"),
            Tasklet::Math(MathFn::FMulAdd | MathFn::Fma) => format!("{a} * {b} + {c}"),
            Tasklet::Math(MathFn::FAbs) => format!("sfpi::abs({a})"),
            Tasklet::Math(MathFn::MinNum | MathFn::Minimum) => {
                return self.pick(FloatPredicate::Olt, inputs);
            }
            Tasklet::Math(MathFn::MaxNum | MathFn::Maximum) => {
                return self.pick(FloatPredicate::Ogt, inputs);
            }
            _ => return None,
        };
        self.has_arithmetic = true;
        Some(self.define(text, &all))
    }

    /// SFPI 6.12 lets `vec_min_max` overwrite an operand that is still needed.
    fn pick(&mut self, predicate: FloatPredicate, pair: &[Value]) -> Option<Value> {
        let test = self.tasklet(&Tasklet::CompareFloat(predicate), pair)?;
        self.tasklet(&Tasklet::Select, &[&[test], pair].concat())
    }

    pub fn define(&mut self, value: String, inputs: &[&Value]) -> Value {
        let number = self.statements.len();
        self.add(format!("vFloat t{number} = {value};"), inputs);
        Value { text: format!("t{number}"), sources: vec![number], registers: 0 }
    }

    pub fn add(&mut self, text: String, inputs: &[&Value]) {
        let number = self.statements.len();
        for &source in inputs.iter().flat_map(|input| &input.sources) {
            self.statements[source].last_use = number;
        }
        let registers = inputs.iter().map(|input| input.registers).sum();
        self.statements.push(Statement { text, last_use: number, registers });
    }

    /// The most registers that are in use at once.
    pub fn pressure(&self) -> usize {
        let at = |(number, statement): (usize, &Statement)| {
            let live = self.statements[..=number].iter().filter(|one| one.last_use >= number);
            live.count() + statement.registers
        };
        let held = self.parameters.len().saturating_sub(CONSTANTS);
        held + self.statements.iter().enumerate().map(at).max().unwrap_or(0)
    }

    /// SFPI 6.12 takes two loads of different run-time values into one register for the same, and
    /// replays the first. So no function loads two into one.
    pub fn set_parameters(&self) -> String {
        let set = |(index, id)| match index {
            ..CONSTANTS => format!("  set_constant<{index}>({id});\n"),
            _ => format!("  const vFloat held{index} = number({id});\n"),
        };
        self.parameters.iter().enumerate().map(set).collect()
    }
}

fn comparison(predicate: FloatPredicate) -> Option<&'static str> {
    use FloatPredicate::*;
    Some(match predicate {
        Oeq | Ueq => "==",
        One | Une => "!=",
        Olt | Ult => "<",
        Ole | Ule => "<=",
        Ogt | Ugt => ">",
        Oge | Uge => ">=",
        False | True | Ord | Uno => return None,
    })
}
