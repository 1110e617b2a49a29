//! The loaded objects up to libc, and their dynamic symbols. It reads the loader's own tables and
//! calls nothing, as it serves to find out which of libc's functions may be called.
//!
//! These objects came with the executable and are never unloaded, so no lock is needed.

use std::ffi::{CStr, c_char};
use std::iter::successors;

use libc::Elf64_Sym as Symbol;

const DT_NEEDED: i64 = 1;
const DT_HASH: i64 = 4;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
const DT_SONAME: i64 = 14;
const DT_GNU_HASH: i64 = 0x6fff_fef5;
const STT_FUNC: u8 = 2;

/// The public part of `struct link_map`. The loader keeps its pointers valid.
#[repr(C)]
struct LinkMap {
    base: usize,
    path: *const c_char,
    dynamic: *const [i64; 2],
    next: *const LinkMap,
}

/// The start of `struct r_debug`.
#[repr(C)]
struct Rendezvous {
    version: i32,
    first: *const LinkMap,
}

unsafe extern "C" {
    static _r_debug: Rendezvous;
}

/// `==` would call `bcmp`, which a program may define.
pub fn same<'a>(one: &[u8], other: impl IntoIterator<Item = &'a u8>) -> bool {
    one.iter().eq(other)
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// In the order that the loader searches them: the executable first, and libc last.
pub fn up_to_libc() -> impl Iterator<Item = Object> {
    // SAFETY: the loader set it before any code ran.
    let first = Object::new(unsafe { _r_debug.first });
    successors(first, |object| if object.is_libc() { None } else { Object::new(object.map.next) })
}

pub struct Export {
    pub address: usize,
    pub is_function: bool,
    /// If not, it is the entry by which an executable gives another object's function an address.
    pub is_defined: bool,
}

/// Each address is that of a table of the object, or 0.
pub struct Object {
    map: &'static LinkMap,
    strings: usize,
    symbols: usize,
    gnu_hash: usize,
    old_hash: usize,
}

/// # Safety
/// There is such an element, and it stays.
unsafe fn element<T>(table: usize, index: usize) -> &'static T {
    // SAFETY: the caller's promise.
    unsafe { &*(table as *const T).add(index) }
}

impl LinkMap {
    fn entry(&self, wanted: i64) -> Option<usize> {
        let section = Some(self.dynamic as usize).filter(|&address| address != 0)?;
        // SAFETY: the section ends with the tag 0.
        let entries = (0..).map(|index| unsafe { element::<[i64; 2]>(section, index) });
        let found = entries.take_while(|[tag, _]| *tag != 0).find(|[tag, _]| *tag == wanted);
        found.map(|&[_, value]| value as usize)
    }

    /// The loader adds the base itself only where the dynamic section is writable.
    fn table(&self, tag: i64) -> usize {
        self.entry(tag).map_or(0, |at| if at < self.base { at + self.base } else { at })
    }
}

impl Object {
    fn new(map: *const LinkMap) -> Option<Self> {
        // SAFETY: it is null or the loader's, and no later than libc's.
        let map = unsafe { map.as_ref() }?;
        let [strings, symbols, gnu_hash, old_hash] =
            [DT_STRTAB, DT_SYMTAB, DT_GNU_HASH, DT_HASH].map(|tag| map.table(tag));
        Some(Self { map, strings, symbols, gnu_hash, old_hash })
    }

    fn string(&self, offset: usize) -> &'static [u8] {
        // SAFETY: offsets come from the object's own tables.
        unsafe { CStr::from_ptr(element(self.strings, offset)) }.to_bytes()
    }

    /// Whether `name`, with or without a directory, is its file's name or its soname.
    pub fn is_called(&self, name: &[u8]) -> bool {
        // SAFETY: the loader gives each object a path, which is empty for the executable.
        let path = unsafe { CStr::from_ptr(self.map.path) }.to_bytes();
        let soname = self.map.entry(DT_SONAME).map(|offset| self.string(offset));
        let mut names = soname.into_iter().chain([file_name(path)]);
        !name.is_empty() && names.any(|own| same(own, file_name(name)))
    }

    pub fn is_libc(&self) -> bool {
        self.is_called(b"libc.so.6")
    }

    pub fn first_needed(&self) -> Option<&'static [u8]> {
        self.map.entry(DT_NEEDED).map(|offset| self.string(offset))
    }

    /// Only for libc, whose code lies in front of its dynamic section.
    pub fn has_code_at(&self, address: usize) -> bool {
        (self.map.base..self.map.dynamic as usize).contains(&address)
    }

    /// The symbol whose name is `prefix` followed by `name`.
    pub fn export(&self, prefix: &str, name: &str) -> Option<Export> {
        let spelling = || prefix.as_bytes().iter().chain(name.as_bytes());
        let hash =
            spelling().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let symbol = self
            .candidates(hash)
            // SAFETY: the hash table gave the index.
            .map(|index| unsafe { element::<Symbol>(self.symbols, index) })
            .filter(|symbol| symbol.st_shndx != 0 || symbol.st_value != 0)
            .find(|symbol| same(self.string(symbol.st_name as usize), spelling()))?;
        Some(Export {
            address: self.map.base.wrapping_add(symbol.st_value as usize),
            is_function: symbol.st_info & 0xf == STT_FUNC,
            is_defined: symbol.st_shndx != 0,
        })
    }

    /// The indices of the symbols that may have this GNU hash.
    fn candidates(&self, hash: u32) -> impl Iterator<Item = usize> {
        // SAFETY: the indices below follow the formats of the two tables.
        let word = |table, index| *unsafe { element::<u32>(table, index) } as usize;
        let (table, mut chain, mut all) = (self.gnu_hash, None, 0..0);
        if table != 0 && word(table, 0) != 0 {
            let buckets = 4 + 2 * word(table, 2);
            let hashes = buckets + word(table, 0);
            let hash_of = move |index: usize| word(table, hashes + index - word(table, 1));
            let first = word(table, buckets + hash as usize % word(table, 0));
            let next = move |&index: &usize| (hash_of(index) & 1 == 0).then_some(index + 1);
            let indices = successors((first != 0).then_some(first), next);
            chain = Some(indices.filter(move |&index| hash_of(index) | 1 == hash as usize | 1));
        } else if self.old_hash != 0 {
            all = 0..word(self.old_hash, 1);
        }
        chain.into_iter().flatten().chain(all)
    }
}
