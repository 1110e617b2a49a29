//! Copies of the pages that a region's reference stores to, with a tag on each byte that it wrote.

use std::collections::BTreeMap;
use std::ops::Range;

/// Memory is mapped in whole pages, so all of one that is stored to can be read.
const PAGE: usize = 4096;
/// A shadow takes three times as much as it covers.
const MOST_PAGES: usize = (1 << 30) / PAGE;
/// A tag is a site's number from 1, times this, plus the byte's place in its lane. 0 is no store.
const LONGEST_LANE: usize = 16;

/// One number in a store.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lane {
    pub bytes: u32,
    pub is_float: u32,
}

impl Lane {
    fn length(self) -> usize {
        (self.bytes as usize).clamp(1, LONGEST_LANE)
    }

    fn is_nan(self, bits: u128) -> bool {
        let (magnitude, infinity) = match (self.is_float, self.bytes) {
            (1, 4) => (31, 0xff << 23),
            (1, 8) => (63, 0x7ff << 52),
            (1, 10) => (79, 0xffff << 63),
            _ => return false,
        };
        bits & ((1 << magnitude) - 1) > infinity
    }

    pub fn spell(self, bits: u128) -> String {
        let spare = 128 - 8 * self.length();
        match (self.is_float, self.bytes) {
            (1, 4) => format!("{:?}", f32::from_bits(bits as u32)),
            (1, 8) => format!("{:?}", f64::from_bits(bits as u64)),
            (0, 2..) => ((bits as i128) << spare >> spare).to_string(),
            _ => format!("{bits:#04x}"),
        }
    }
}

struct Page {
    address: usize,
    /// As they were at first. After the undoing, the tagged ones are what the reference left.
    bytes: Vec<u8>,
    tags: Vec<u16>,
}

struct Site<S> {
    name: S,
    lane: Lane,
    /// The array that all its stores go to, or 0.
    object: usize,
    /// From its lowest store to its highest. In one array, the gaps must stay as they are.
    hull: Range<usize>,
    latest_page: usize,
}

pub struct Shadow<S> {
    pages: Vec<Page>,
    by_address: BTreeMap<usize, usize>,
    sites: Vec<Site<S>>,
    ignored: Vec<Range<usize>>,
}

/// The one at the lowest address, and how many bytes differ in all.
#[derive(Debug, PartialEq)]
pub struct Difference<S> {
    pub site: S,
    /// From the site's array.
    pub offset: Option<isize>,
    pub expected: u128,
    pub found: u128,
    /// The reference stored nothing there.
    pub is_stray: bool,
    pub bytes: usize,
}

impl<S> Default for Shadow<S> {
    fn default() -> Self {
        let (pages, by_address, sites, ignored) = Default::default();
        Self { pages, by_address, sites, ignored }
    }
}

/// # Safety
/// It is mapped. The read is volatile since a neighbour may be another thread's, or a sanitizer's.
unsafe fn read_page(address: usize, to: &mut [u8]) {
    for (index, word) in to.chunks_exact_mut(8).enumerate() {
        // SAFETY: the caller's promise.
        let value = unsafe { (address as *const u64).add(index).read_volatile() };
        word.copy_from_slice(&value.to_ne_bytes());
    }
}

impl<S: Copy + PartialEq> Shadow<S> {
    /// For an array that only the reference has.
    pub fn ignore(&mut self, range: Range<usize>) {
        self.ignored.push(range);
    }

    /// Comes before the store. Returns false past a limit, and then the store must not be made.
    ///
    /// # Safety
    /// The range may be read and written for as long as this is used.
    pub unsafe fn note(&mut self, name: S, lane: Lane, range: Range<usize>, object: usize) -> bool {
        if range.is_empty() || self.ignored.iter().any(|array| array.contains(&range.start)) {
            return true;
        }
        let number = self.sites.iter().position(|site| site.name == name).unwrap_or_else(|| {
            self.sites.push(Site { name, lane, object, hull: range.clone(), latest_page: 0 });
            self.sites.len() - 1
        });
        let Ok(tag) = u16::try_from((number + 1) * LONGEST_LANE) else { return false };
        let hull = &mut self.sites[number].hull;
        *hull = hull.start.min(range.start)..hull.end.max(range.end);

        let mut places = (0..lane.length() as u16).cycle();
        for address in (range.start / PAGE * PAGE..range.end).step_by(PAGE) {
            // SAFETY: the caller's promise.
            let Some(page) = (unsafe { self.page(number, address) }) else { return false };
            let part = range.start.saturating_sub(address)..(range.end - address).min(PAGE);
            page.tags[part].iter_mut().zip(&mut places).for_each(|(to, place)| *to = tag + place);
        }
        true
    }

    /// # Safety
    /// It is mapped.
    unsafe fn page(&mut self, site: usize, address: usize) -> Option<&mut Page> {
        let latest = &mut self.sites[site].latest_page;
        if self.pages.get(*latest).is_none_or(|page| page.address != address) {
            *latest = match self.by_address.get(&address) {
                Some(&known) => known,
                None if self.pages.len() == MOST_PAGES => return None,
                None => {
                    let mut page = Page { address, bytes: vec![0; PAGE], tags: vec![0; PAGE] };
                    // SAFETY: the caller's promise.
                    unsafe { read_page(address, &mut page.bytes) };
                    self.by_address.insert(address, self.pages.len());
                    self.pages.push(page);
                    self.pages.len() - 1
                }
            };
        }
        Some(&mut self.pages[*latest])
    }

    /// # Safety
    /// As [`Self::note`].
    pub unsafe fn undo(&mut self) {
        for page in &mut self.pages {
            for index in (0..PAGE).filter(|&index| page.tags[index] != 0) {
                let at = (page.address + index) as *mut u8;
                // SAFETY: the caller's promise.
                page.bytes[index] = unsafe { at.replace(page.bytes[index]) };
            }
        }
    }

    /// Any two NaNs count as the same.
    ///
    /// # Safety
    /// As [`Self::note`].
    pub unsafe fn compare(&self) -> Option<Difference<S>> {
        let (mut first, mut now) = (None::<Difference<S>>, vec![0; PAGE]);
        for page in self.by_address.values().map(|&index| &self.pages[index]) {
            // SAFETY: the caller's promise.
            unsafe { read_page(page.address, &mut now) };
            if now == page.bytes {
                continue;
            }
            for index in (0..PAGE).filter(|&index| now[index] != page.bytes[index]) {
                // SAFETY: the caller's promise.
                let found = unsafe { self.difference_at(page.address + index, page.tags[index]) };
                found.into_iter().for_each(|found| first.get_or_insert(found).bytes += 1);
            }
        }
        first
    }

    /// # Safety
    /// As [`Self::note`].
    unsafe fn difference_at(&self, at: usize, tag: u16) -> Option<Difference<S>> {
        let (site, place) = match usize::from(tag) {
            0 => {
                let site = self.sites.iter().find(|it| it.object != 0 && it.hull.contains(&at))?;
                (site, (at - site.hull.start) % site.lane.length())
            }
            tag => (&self.sites[tag / LONGEST_LANE - 1], tag % LONGEST_LANE),
        };
        let (start, mut expected, mut found) = (at - place, 0, 0);
        for at in (start..start + site.lane.length()).rev() {
            let page = self.by_address.get(&(at / PAGE * PAGE)).map(|&index| &self.pages[index]);
            // SAFETY: a page that has a shadow is mapped.
            let pair =
                page.map(|it| (it.bytes[at % PAGE], unsafe { (at as *const u8).read_volatile() }));
            let (wanted, present) = pair.unwrap_or_default();
            (expected, found) =
                (expected << 8 | u128::from(wanted), found << 8 | u128::from(present));
        }
        let offset = (site.object != 0).then(|| start.wrapping_sub(site.object) as isize);
        let is_stray = tag == 0;
        let difference =
            Difference { site: site.name, offset, expected, found, is_stray, bytes: 0 };
        (!(site.lane.is_nan(expected) && site.lane.is_nan(found))).then_some(difference)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOUBLE: Lane = Lane { bytes: 8, is_float: 1 };

    /// The reference sets every other element, over several pages. Then so does `optimised`.
    fn compare(value: f64, optimised: impl Fn(&mut [f64])) -> Option<(isize, bool, usize)> {
        let (mut array, mut shadow) = (vec![1.0; 2000], Shadow::default());
        let object = array.as_mut_ptr() as usize;
        for index in (0..1990).step_by(2) {
            let at = object + 8 * index;
            // SAFETY: here and below, the array outlives the shadow's use.
            assert!(unsafe { shadow.note((), DOUBLE, at..at + 8, object) });
            array[index] = value;
        }
        // SAFETY: as above.
        unsafe { shadow.undo() };
        assert_eq!(array, [1.0; 2000]);
        array[..1990].iter_mut().step_by(2).for_each(|one| *one = value);
        optimised(&mut array);
        // SAFETY: as above.
        unsafe { shadow.compare() }
            .map(|found| (found.offset.unwrap(), found.is_stray, found.bytes))
    }

    #[test]
    fn wrong_and_stray_stores_are_found_and_neighbours_and_nans_are_not() {
        assert_eq!(compare(2.0, |_| {}), None);
        assert_eq!(compare(2.0, |a| (a[1500], a[700]) = (-2.0, -2.0)), Some((5600, false, 2)));
        assert_eq!(compare(2.0, |a| a[701] = -1.0), Some((5608, true, 1)));
        assert_eq!(compare(2.0, |a| a[1995] = -1.0), None);
        assert_eq!(compare(f64::NAN, |a| a[4] = -f64::NAN), None);
        assert_eq!(compare(f64::NAN, |a| a[4] = f64::INFINITY), Some((32, false, 1)));
    }
}
