//! The text of a program, as the runtime's worker takes it: comment lines that describe it, then one
//! source for all its kernels.
//!
//! ```text
//! // docc program 1 UNIT        `scalar`, `vector` or `matrix`
//! // buffer NUMBER BYTES PAGES  a circular buffer, with the size of one page
//! // define NAME VALUE         a macro that the library reads
//! // format PIECE...            a `printf`. A piece is a letter for what it takes, and its text in hex.
//! ```

use super::suitability::{MAX_LOCAL_BYTES, MAX_OPERATIONS};
use docc_sdfg::printf::{self, Conversion};

/// The circular buffers, apart from the inputs, which count from 0.
pub const FIRST_OUTPUT: usize = 16;
const WORKSPACES: [usize; 2] = [30, 31];

pub const MOST_PAGE_BYTES: u64 = 32 << 10;
/// Room for the local arrays and for every variable to be spilt several times over.
const STACK_BYTES: u64 = MAX_LOCAL_BYTES + 32 * MAX_OPERATIONS as u64;
const WORKSPACE_BYTES: u64 = 96 << 10;
/// What the workspaces and Metalium leave of a core's 1,464 KiB of L1, with a margin.
pub const L1_BYTES: u64 = 1 << 20;

/// What every program's source follows.
pub fn library() -> String {
    let sizes = [
        ("FIRST_OUTPUT", FIRST_OUTPUT as u64),
        ("MOST_PAGE_BYTES", MOST_PAGE_BYTES),
        ("STACK_BYTES", STACK_BYTES),
        ("WORKSPACE_BYTES", WORKSPACE_BYTES),
    ];
    let headers = [
        include_str!("library/integers.h"),
        include_str!("library/floats.h"),
        include_str!("library/pages.h"),
        include_str!("library/memory.h"),
        include_str!("library/vector.h"),
        include_str!("library/matrix.h"),
    ];
    sizes.map(|(name, value)| format!("#define DOCC_{name} {value}\n")).concat() + &headers.concat()
}

pub struct Buffer {
    pub number: usize,
    pub page_bytes: u64,
    pub pages: u64,
}

/// Each kernel is the body of a function.
pub struct Program {
    pub unit: &'static str,
    pub buffers: Vec<Buffer>,
    pub formats: Vec<String>,
    pub reader: String,
    pub writer: String,
    /// With the functions that it calls.
    pub compute: Option<[String; 2]>,
}

impl Program {
    pub fn text(&self) -> String {
        let workspaces =
            WORKSPACES.map(|number| Buffer { number, page_bytes: WORKSPACE_BYTES, pages: 1 });
        let mut text = format!("// docc program 1 {}\n", self.unit);
        for Buffer { number, page_bytes, pages } in self.buffers.iter().chain(&workspaces) {
            text += &format!("// buffer {number} {page_bytes} {pages}\n");
        }
        text.extend(self.formats.iter().map(|format| format!("// format {format}\n")));
        let movers = [("READER", &self.reader), ("WRITER", &self.writer)];
        for ((role, body), workspace) in movers.into_iter().zip(WORKSPACES) {
            let main = format!("docc::run_in_workspace({workspace}, docc::kernel)");
            text += &kernel(role, "", body, &main);
        }
        text.extend(
            self.compute.iter().map(|[own, body]| kernel("COMPUTE", own, body, "docc::kernel()")),
        );
        text
    }
}

fn kernel(role: &str, functions: &str, body: &str, main: &str) -> String {
    format!(
        "#ifdef DOCC_{role}\nnamespace docc {{\n{functions}static void kernel() {{\n{body}}}\n}}\n\
         static void docc_main() {{ {main}; }}\n#endif\n"
    )
}

/// Each piece ends with one conversion: of an `int`, a `long` or a `double`. The last is only text.
pub fn describe_format(format: &str, conversions: &[Conversion]) -> String {
    let letter = |conversion: &Conversion| match conversion {
        Conversion::Signed { bits: 64 } | Conversion::Unsigned { bits: 64 } => 'l',
        Conversion::Signed { .. } | Conversion::Unsigned { .. } => 'i',
        Conversion::Double | Conversion::LongDouble => 'd',
    };
    // The specifiers are slices of the format.
    let end_of = |part: &str| part.as_ptr().addr() - format.as_ptr().addr() + part.len();
    let ends = printf::specifiers(format).into_iter().chain([format]).map(end_of);
    let mut start = 0;
    let piece = |(letter, end): (char, usize)| {
        let bytes = &format.as_bytes()[std::mem::replace(&mut start, end)..end];
        bytes.iter().fold(letter.to_string(), |text, byte| format!("{text}{byte:02x}"))
    };
    conversions.iter().map(letter).chain(['t']).zip(ends).map(piece).collect::<Vec<_>>().join(" ")
}
