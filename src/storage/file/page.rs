//! The pages of redb's B-trees, as its `docs/design.md` describes them.
//!
//! Whatever points to a page also holds that page's checksum: the header for a list of tables, the
//! list for each table, and a branch for its children. The bytes may be anything, so every function
//! here returns `None` for what it cannot make sense of.

use twox_hash::XxHash3_128;

const LEAF: u8 = 1;
const BRANCH: u8 = 2;
const LEAF_HEADER_BYTES: usize = 4;
const BRANCH_HEADER_BYTES: usize = 8;
const CHECKSUM_BYTES: usize = 16;
const PAGE_NUMBER_BYTES: usize = 8;
const OFFSET_BYTES: usize = 4;
/// A page is 2 to the power of its order times as large as the smallest.
const LARGEST_ORDER: u8 = 20;

// These are places in a table's entry in a list of tables. Each holds a flag, and then the value.
const TABLE_ROOT: usize = 9;
const TABLE_KEY_WIDTH: usize = 42;
const TABLE_VALUE_WIDTH: usize = 47;
/// The first byte of an entry, unless the table is a multimap. A store has none of those.
const PLAIN_TABLE: u8 = 3;

/// How page numbers map to places in the file.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Geometry {
    pub page_size: u32,
    pub region_header_pages: u32,
    pub region_data_pages: u32,
}

/// What the layout of a tree's pages depends on. A width is `None` where it varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Tree {
    is_table_list: bool,
    key_width: Option<u8>,
    value_width: Option<u8>,
}

impl Tree {
    const STORE_TABLE: Self = Self {
        is_table_list: false,
        key_width: None,
        value_width: None,
    };
    const TABLE_LIST: Self = Self {
        is_table_list: true,
        ..Self::STORE_TABLE
    };
}

/// A pointer to a page.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub offset: u64,
    pub expected: Expected,
}

/// What a page's parent says of it. Very many of these are kept, so each holds only half of the
/// checksum.
#[derive(Clone, Copy, Debug)]
pub(super) struct Expected {
    pub checksum: u64,
    order: u8,
    tree: Tree,
}

impl Link {
    /// The link to a list of tables, from bytes that start with a page number and its checksum.
    pub fn to_table_list(root: &[u8], geometry: Geometry) -> Option<Self> {
        Self::new(
            root,
            root.get(PAGE_NUMBER_BYTES..)?,
            Tree::TABLE_LIST,
            geometry,
        )
    }

    fn to_table(entry: &[u8], geometry: Geometry) -> Option<Self> {
        let width = |at: usize| match entry.get(at)? {
            0 => Some(None),
            _ => u8::try_from(offset_at(entry, at + 1)?).ok().map(Some),
        };
        let tree = Tree {
            is_table_list: false,
            key_width: width(TABLE_KEY_WIDTH)?,
            value_width: width(TABLE_VALUE_WIDTH)?,
        };
        let (has_root, root) = entry.get(TABLE_ROOT..)?.split_first()?;
        let link = Self::new(root, root.get(PAGE_NUMBER_BYTES..)?, tree, geometry);
        link.filter(|_| *has_root != 0 && entry.first() == Some(&PLAIN_TABLE))
    }

    fn new(number: &[u8], checksum: &[u8], tree: Tree, geometry: Geometry) -> Option<Self> {
        const FIELD: u64 = (1 << 20) - 1;
        let number = u64::from_le_bytes(*number.first_chunk()?);
        let order = Some((number >> 59) as u8).filter(|order| *order <= LARGEST_ORDER)?;
        let (region, index) = (number >> 20 & FIELD, number & FIELD >> order);
        let header_pages = u64::from(geometry.region_header_pages);
        let region_pages = header_pages + u64::from(geometry.region_data_pages);
        let pages = 1 + region * region_pages + header_pages + (index << order);
        Some(Self {
            offset: pages.checked_mul(geometry.page_size.into())?,
            expected: Expected {
                checksum: u64::from_le_bytes(*checksum.first_chunk()?),
                order,
                tree,
            },
        })
    }
}

impl Expected {
    pub fn len(&self, geometry: Geometry) -> u64 {
        u64::from(geometry.page_size) << self.order
    }
}

/// Bytes that were read where a page was expected.
pub(super) struct TreePage<'a> {
    bytes: &'a [u8],
    tree: Tree,
    is_leaf: bool,
    keys: usize,
}

impl<'a> TreePage<'a> {
    pub fn new(bytes: &'a [u8], expected: &Expected) -> Option<Self> {
        let [kind, _, low, high] = *bytes.first_chunk()?;
        let keys = usize::from(u16::from_le_bytes([low, high]));
        ([LEAF, BRANCH].contains(&kind) && keys > 0).then_some(Self {
            bytes,
            tree: expected.tree,
            is_leaf: kind == LEAF,
            keys,
        })
    }

    /// The low half of the checksum of the part of the page that is in use.
    pub fn checksum(&self) -> Option<u64> {
        let end = match self.is_leaf {
            true => self.value_end(self.keys)?,
            false => self.key_end(self.keys)?,
        };
        Some(XxHash3_128::oneshot(self.bytes.get(..end)?) as u64)
    }

    /// The pages that this one points to.
    pub fn links(&self, geometry: Geometry) -> Vec<Link> {
        let child = |index: usize| {
            let checksums = self.bytes.get(BRANCH_HEADER_BYTES..)?;
            let numbers = checksums.get((self.keys + 1) * CHECKSUM_BYTES..)?;
            let number = numbers.get(index * PAGE_NUMBER_BYTES..)?;
            let checksum = checksums.get(index * CHECKSUM_BYTES..)?;
            Link::new(number, checksum, self.tree, geometry)
        };
        let table = |index| Link::to_table(self.pair(index)?.1, geometry);
        match (self.is_leaf, self.tree.is_table_list) {
            (false, _) => (0..=self.keys).filter_map(child).collect(),
            (true, true) => (0..self.keys).filter_map(table).collect(),
            (true, false) => Vec::new(),
        }
    }

    /// The keys and values, if this is a leaf of a table like the store's.
    pub fn rows(&self) -> Option<Vec<(&'a [u8], &'a [u8])>> {
        let rows = (0..self.keys).map(|index| self.pair(index));
        (self.is_leaf && self.tree == Tree::STORE_TABLE).then(|| rows.collect())?
    }

    fn pair(&self, index: usize) -> Option<(&'a [u8], &'a [u8])> {
        let key = self.key_end(index)?..self.key_end(index + 1)?;
        let value = self.value_end(index)?..self.value_end(index + 1)?;
        Some((self.bytes.get(key)?, self.bytes.get(value)?))
    }

    /// Where the offsets of the keys' ends are, and where those of the values' ends are.
    fn offset_lists(&self) -> (usize, usize) {
        let keys = match self.is_leaf {
            true => LEAF_HEADER_BYTES,
            false => branch_offsets(self.keys),
        };
        (keys, keys + self.offset_list_bytes(self.tree.key_width))
    }

    fn offset_list_bytes(&self, width: Option<u8>) -> usize {
        width.map_or(self.keys * OFFSET_BYTES, |_| 0)
    }

    /// Where the first `count` keys end.
    fn key_end(&self, count: usize) -> Option<usize> {
        let (list, mut start) = self.offset_lists();
        if self.is_leaf {
            start += self.offset_list_bytes(self.tree.value_width);
        }
        self.end(count, start, list, self.tree.key_width)
    }

    /// Where the first `count` values end.
    fn value_end(&self, count: usize) -> Option<usize> {
        let (start, list) = (self.key_end(self.keys)?, self.offset_lists().1);
        self.end(count, start, list, self.tree.value_width)
    }

    fn end(&self, count: usize, start: usize, list: usize, width: Option<u8>) -> Option<usize> {
        match (width, count.checked_sub(1)) {
            (None, Some(last)) => offset_at(self.bytes, list + last * OFFSET_BYTES),
            _ => start.checked_add(count * usize::from(width.unwrap_or(0))),
        }
    }
}

/// Where a branch with `keys` keys has the offsets of their ends.
const fn branch_offsets(keys: usize) -> usize {
    BRANCH_HEADER_BYTES + (keys + 1) * (CHECKSUM_BYTES + PAGE_NUMBER_BYTES)
}

fn offset_at(bytes: &[u8], at: usize) -> Option<usize> {
    usize::try_from(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?)).ok()
}

/// Overwrites `page` with a branch whose children cannot exist. redb then reports damage to whoever
/// needs the page, and goes on serving the rest. A failed read would make redb refuse every later
/// read, and a blank page would make it panic. `failure::translate` recognises the report.
pub(super) fn fill_with_placeholder(page: &mut [u8]) {
    const KEY_START: usize = branch_offsets(1) + OFFSET_BYTES;
    page.fill(0xff);
    if let Some(start) = page.first_chunk_mut::<KEY_START>() {
        start[..4].copy_from_slice(&[BRANCH, 0, 1, 0]);
        start[branch_offsets(1)..].copy_from_slice(&(KEY_START as u32).to_le_bytes());
    }
}
