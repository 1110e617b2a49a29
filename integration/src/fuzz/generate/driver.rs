//! The text around a kernel's body: its declarations, and a function that calls it and reports.

use std::array;

use super::arrays::{Array, Element, FIELDS, Layout};
use super::expressions::COEFFICIENT;
use super::index::{CALLS, PerCall};
use super::kernel::{Kernel, Linkage, Passing, indent};
use super::placement::Buffer;
use super::types::Ty;

/// A scalar or a pointer that the kernel is given.
struct Input {
    name: String,
    declaration: String,
    passing: Passing,
    values: PerCall<String>,
}

impl Kernel<'_> {
    /// The whole kernel, followed by `run_NAME`.
    pub fn into_text(mut self) -> String {
        let buffers: PerCall<_> = array::from_fn(|call| self.buffers(call));
        let inputs = self.inputs(&buffers);
        let mut lines = self.declarations(&inputs);
        lines.push(self.signature(&inputs));
        lines.push("  size_t result = 0;".into());
        lines.extend(indent(std::mem::take(&mut self.lines)));
        lines.extend(["  return result;".into(), "}".into(), String::new()]);

        // An unoptimised caller would not inline, and an optimised one only costs time.
        let (calls, attributes) = match self.linkage {
            Linkage::Inlined => (1, "NOINLINE static"),
            _ => (CALLS, "PLAIN"),
        };
        lines.push(format!("{attributes} void run_{}(void) {{", self.name));
        for (call, buffers) in buffers.iter().enumerate().take(calls) {
            lines.push("  {".into());
            lines.extend(indent(indent(self.call(call, buffers, &inputs))));
            lines.push("  }".into());
        }
        lines.push("}\n".into());
        lines.join("\n")
    }

    fn inputs(&self, buffers: &PerCall<Vec<Buffer>>) -> Vec<Input> {
        let inlined = self.linkage == Linkage::Inlined;
        let literal_sizes = inlined && self.dice.percent(50);
        let scalar = |name: String, ty: Ty, passing, values: &PerCall<String>| {
            let literal = literal_sizes || inlined && name.starts_with(COEFFICIENT);
            let hide = if ty.is_float() { "opaque_real" } else { "opaque" };
            let values = values.clone().map(|v| if literal { v } else { format!("{hide}({v})") });
            Input {
                declaration: format!("{ty} {}", self.declared(&name, passing)),
                name,
                passing,
                values,
            }
        };
        let mut inputs: Vec<_> = (self.arguments.iter())
            .map(|each| scalar(each.name.clone(), each.ty, each.passing, &each.values))
            .collect();

        for (id, array) in self.arrays.iter().enumerate().filter(|(_, array)| !array.is_global()) {
            let mut rows = String::new();
            if matches!(array.layout, Layout::Vla) {
                for axis in 1..array.reach.len() {
                    let name = format!("{}_{axis}", array.name);
                    let values = array::from_fn(|call| array.dimensions(call)[axis].to_string());
                    rows += &format!("[{name}]");
                    inputs.push(scalar(name, self.index_ty, Passing::Parameter, &values));
                }
            }
            inputs.push(Input {
                name: array.name.clone(),
                declaration: self.pointer_declaration(array, &rows),
                passing: array.passing,
                values: array::from_fn(|call| pointer(id, array, call, &buffers[call])),
            });
        }
        inputs
    }

    /// The name in an input's declaration.
    fn declared(&self, name: &str, passing: Passing) -> String {
        if passing == Passing::Global { self.spelling(name, passing) } else { name.into() }
    }

    fn pointer_declaration(&self, array: &Array, rows: &str) -> String {
        let (element, name) = (array.element.name(), self.declared(&array.name, array.passing));
        let constant = if array.written.is_none() { "const " } else { "" };
        let restrict = if array.restrict { "restrict " } else { "" };
        match array.layout {
            Layout::Vla => format!("{constant}{element} (*{restrict}{name}){rows}"),
            Layout::Rows(_) => format!("{element} **{name}"),
            _ => format!("{constant}{element} *{restrict}{name}"),
        }
    }

    fn declarations(&self, inputs: &[Input]) -> Vec<String> {
        let mut lines: Vec<_> = passed(inputs, Passing::Global)
            .map(|input| format!("{};", input.declaration))
            .collect();
        for array in self.arrays.iter().filter(|array| array.is_global()) {
            let storage = self.dice.pick(&["", "static "]);
            let shape: String = array.dimensions(0).iter().map(|n| format!("[{n}]")).collect();
            lines.push(format!("{storage}{} {}{shape};", array.element.name(), array.spelling));
        }
        let fields: String = passed(inputs, Passing::Field)
            .map(|input| format!("{}; ", input.declaration))
            .collect();
        if !fields.is_empty() {
            lines.push(format!("struct {}_inputs {{ {fields}}};", self.name));
        }
        lines
    }

    fn signature(&self, inputs: &[Input]) -> String {
        let mut parameters: Vec<_> =
            passed(inputs, Passing::Parameter).map(|input| input.declaration.clone()).collect();
        if passed(inputs, Passing::Field).next().is_some() {
            parameters.push(format!("struct {}_inputs *in", self.name));
        }
        let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
        let linkage = match self.linkage {
            Linkage::Extern => "NOINLINE",
            Linkage::Static => "NOINLINE static",
            Linkage::Inlined => "static",
        };
        format!("{linkage} size_t {}({parameters}) {{", self.name)
    }

    fn call(&self, call: usize, buffers: &[Buffer], inputs: &[Input]) -> Vec<String> {
        let mut lines = Vec::new();
        for (number, buffer) in buffers.iter().enumerate() {
            lines.extend(self.fill(&format!("b{number}"), buffer));
        }
        for input in passed(inputs, Passing::Global) {
            let name = self.spelling(&input.name, Passing::Global);
            lines.push(format!("{name} = {};", input.values[call]));
        }
        let values = |passing| passed(inputs, passing).map(|input| input.values[call].clone());
        let mut arguments: Vec<_> = values(Passing::Parameter).collect();
        let fields: Vec<_> = values(Passing::Field).collect();
        if !fields.is_empty() {
            lines.push(format!("struct {}_inputs in = {{{}}};", self.name, fields.join(", ")));
            arguments.push("&in".into());
        }
        let (name, arguments) = (&self.name, arguments.join(", "));
        lines.push(format!("report(\"{name} call {call}\", {name}({arguments}));"));
        lines
    }

    /// Allocates a buffer, and fills each column of it with values that will be hashed afterwards.
    fn fill(&self, name: &str, buffer: &Buffer) -> Vec<String> {
        let (first, stride) = (&self.arrays[buffer.members[0].0], buffer.element.size());
        let mut lines = vec![match first.is_global() {
            true => format!("char *{name} = (char *)&{};", first.spelling),
            false => format!("char *{name} = allocate({});", buffer.bytes.count()),
        }];
        let count = buffer.bytes.count() / stride;
        let mut column = |start: &str, ty: Ty, mask: i64| {
            let size = ty.size();
            lines.push(if ty.is_float() {
                let style = self.dice.weighted(&[(6, "SIGNED"), (2, "POSITIVE"), (1, "ZEROS")]);
                format!("reals({start}, {count}, {stride}, {size}, {style});")
            } else {
                format!("integers({start}, {count}, {stride}, {size}, {mask});")
            });
        };
        match buffer.element {
            Element::Number(ty) => column(name, ty, self.dice.pick(&[-1, -1, -1, 255, 3])),
            Element::Index(ty) => column(name, ty, Element::INDEX_MASK),
            Element::Tally(ty) => column(name, ty, (1 << Element::TALLY_BITS) - 1),
            Element::Record(record) => {
                for (field, ty) in FIELDS.iter().zip(record.fields) {
                    column(&format!("{name} + offsetof({}, {field})", record.name), ty, -1);
                }
            }
        }
        lines
    }
}

fn passed(inputs: &[Input], passing: Passing) -> impl Iterator<Item = &Input> {
    inputs.iter().filter(move |input| input.passing == passing)
}

/// The expression for an array's pointer in one call.
fn pointer(id: usize, array: &Array, call: usize, buffers: &[Buffer]) -> String {
    let start = buffers.iter().enumerate().find_map(|(number, buffer)| {
        let (_, at) = buffer.members.iter().find(|member| member.0 == id)?;
        Some(format!("b{number} + {}", at - buffer.bytes.low))
    });
    match (start, &array.layout) {
        (None, _) => "0".into(),
        (Some(start), Layout::Rows(_)) => {
            let pitch = array.row_pitch(call) * array.element.size();
            format!("rows({start}, {}, {pitch})", array.dimensions(call)[0])
        }
        (Some(start), _) => format!("(void *)({start})"),
    }
}
