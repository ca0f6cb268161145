/// How many hashes or entries a full tile holds.
pub const TILE_WIDTH: u64 = 256;

/// What a row of tiles holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layer {
    /// Length-prefixed entries.
    Entries,
    /// Leaf hashes at level 0; above that, the roots of the full tiles of the level below.
    Hashes(u8),
}

impl Layer {
    /// How many items this row has in a tree of `size` entries.
    pub(super) fn items(self, size: u64) -> u64 {
        match self {
            Self::Entries => size,
            Self::Hashes(level) => size.checked_shr(8 * u32::from(level)).unwrap_or(0),
        }
    }
}

/// One tile of one tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tile {
    /// Its row.
    pub layer: Layer,
    /// Its position in the row.
    pub index: u64,
    /// How many items it holds in that tree, from 1 to [`TILE_WIDTH`].
    pub width: u64,
}

impl Tile {
    /// The tile at `index` in a tree of `size` entries, if that tree reaches it.
    pub fn at(layer: Layer, index: u64, size: u64) -> Option<Self> {
        let width = layer.items(size).checked_sub(index.checked_mul(TILE_WIDTH)?)?.min(TILE_WIDTH);
        (width > 0).then_some(Self { layer, index, width })
    }

    /// Its path in the log's folder, such as `tile/0/x001/x234/067.p/8`.
    pub fn path(&self) -> String {
        match self.width {
            TILE_WIDTH => self.full_path(),
            width => format!("{}/{width}", self.partials_path()),
        }
    }

    /// The folder of the partial tiles at this position.
    pub(super) fn partials_path(&self) -> String {
        self.full_path() + ".p"
    }

    fn full_path(&self) -> String {
        let (mut path, mut rest) = (format!("{:03}", self.index % 1000), self.index / 1000);
        while rest > 0 {
            (path, rest) = (format!("x{:03}/{path}", rest % 1000), rest / 1000);
        }
        match self.layer {
            Layer::Entries => format!("tile/entries/{path}"),
            Layer::Hashes(level) => format!("tile/{level}/{path}"),
        }
    }
}
