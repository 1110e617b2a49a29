//! Splits the short vectors in which small classes are passed, such as two `float`s, into scalars.

use docc_sdfg::{
    Builder, CastOp, Constant, ContainerId, Expr, Memlet, Node, Operand, Operation, Place, Sdfg,
    Tasklet, Type, visit,
};
use std::collections::BTreeMap;

const MAX_FIELDS: u32 = 4;

struct Fields(BTreeMap<ContainerId, Vec<ContainerId>>);

pub fn split_vectors(sdfg: &mut Sdfg, mut body: Vec<Node>) -> Option<Vec<Node>> {
    let mut fields = Fields(BTreeMap::new());
    for id in visit::assigned(&body) {
        if let Type::Vector(ty, count) = sdfg.ty(id).clone() {
            (count <= MAX_FIELDS).then_some(())?;
            fields.0.insert(id, (0..count).map(|_| sdfg.add_variable("", *ty.clone())).collect());
        }
    }
    let mut is_split = true;
    visit::replace_operations(sdfg, &mut body, &mut |builder, operation| {
        is_split &= fields.split(builder, operation).is_some();
    });
    is_split.then_some(body)
}

fn count_of(ty: &Type) -> Option<u32> {
    match ty {
        Type::Vector(_, count) => Some(*count),
        _ => None,
    }
}

fn field_in_memory(whole: &Memlet, index: u32) -> Option<Memlet> {
    let ty = Some(whole.ty.lane().clone()).filter(|ty| *ty != Type::BOOL)?;
    let bytes = ty.bytes()?;
    let mut field = Memlet { ty, align: whole.align.min(bytes as u32), ..whole.clone() };
    field.subset.offset = &whole.subset.offset + i128::from(bytes * u64::from(index));
    field.subset.bytes = Expr::constant(bytes.into());
    Some(field)
}

fn position(index: &Operand, count: u32) -> Option<u32> {
    let Operand::Constant(index) = index else { return None };
    u32::try_from(index.signed()?).ok().filter(|&index| index < count)
}

impl Fields {
    fn split(&self, builder: &mut Builder, operation: Operation) -> Option<()> {
        let sdfg = builder.sdfg();
        let output = operation.output.as_ref().map(|place| sdfg.place_type(place).clone());
        let widths: Vec<_> =
            operation.inputs.iter().map(|input| count_of(&sdfg.operand_type(input))).collect();
        let count = output.as_ref().and_then(count_of);
        if count.is_none() && widths.iter().all(Option::is_none) {
            builder.push(operation);
            return Some(());
        }
        let (tasklet, inputs) = (operation.as_tasklet()?, &operation.inputs);
        if *tasklet == Tasklet::ExtractLane {
            let field = self.field(builder, &inputs[0], position(&inputs[1], widths[0]?)?)?;
            builder.push(Operation::copy(operation.assigned()?, field));
            return Some(());
        }
        let (count, ty) = (count.filter(|&count| count <= MAX_FIELDS)?, output?.lane().clone());
        // All fields are computed before any is set, as the result may replace an input.
        let mut results = Vec::new();
        for index in 0..count {
            let value = match tasklet {
                Tasklet::InsertLane if position(&inputs[2], count)? == index => inputs[1].clone(),
                Tasklet::InsertLane | Tasklet::Broadcast => {
                    self.field(builder, &inputs[0], index)?
                }
                Tasklet::Shuffle(picked) => match (picked[index as usize], widths[0]?) {
                    (Some(at), width) => {
                        self.field(builder, &inputs[(at / width) as usize], at % width)?
                    }
                    (None, _) => Operand::Constant(Constant::Undefined(ty.clone())),
                },
                Tasklet::Cast(CastOp::BitCast) if widths[0] != Some(count) => return None,
                Tasklet::ExtractField(_) => return None,
                _ => {
                    let fields = inputs.iter().map(|input| self.field(builder, input, index));
                    let inputs = fields.collect::<Option<_>>()?;
                    let result = builder.sdfg().add_variable("", ty.clone());
                    let output = Some(Place::Scalar(result));
                    builder.push(Operation { inputs, output, ..operation.clone() });
                    result.into()
                }
            };
            results.push(builder.compute(ty.clone(), Tasklet::Copy, vec![value]));
        }
        for (index, result) in (0..).zip(results) {
            match operation.output.as_ref()? {
                Place::Scalar(id) => builder.push(Operation::copy(self.0[id][index], result)),
                Place::Memory(to) => builder.store(field_in_memory(to, index as u32)?, result),
            }
        }
        Some(())
    }

    /// A scalar is its own field.
    fn field(&self, builder: &mut Builder, whole: &Operand, index: u32) -> Option<Operand> {
        let Type::Vector(ty, _) = builder.sdfg().operand_type(whole) else {
            return Some(whole.clone());
        };
        Some(match whole {
            Operand::Scalar(id) if self.0.contains_key(id) => self.0[id][index as usize].into(),
            Operand::Memory(from) => Operand::Memory(field_in_memory(from, index)?),
            _ => {
                let inputs = vec![whole.clone(), Operand::index(i128::from(index).into())];
                builder.compute(*ty, Tasklet::ExtractLane, inputs).into()
            }
        })
    }
}
