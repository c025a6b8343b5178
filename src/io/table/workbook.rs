//! Excel and OpenDocument workbooks. A sheet is rewritten as CSV, a line for each row, and read as any other.

use super::{Empty, Table, delimited};
use crate::io::{columns::Outline, limits, options::ReadOptions, values};
use anyhow::{Context, Result, bail, ensure};
use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};
use std::io::{Cursor, Read, Seek};
use zip::ZipArchive;

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

pub fn is_workbook(archive: &ZipArchive<impl Read + Seek>) -> bool {
    ["xl/workbook.xml", "xl/workbook.bin", "content.xml"].iter().any(|name| archive.index_for_name(name).is_some())
}

pub fn open(bytes: &[u8], options: &ReadOptions, suits: fn(&Outline) -> bool) -> Result<Table<'static>> {
    if let Ok(archive) = ZipArchive::new(Cursor::new(bytes)) {
        ensure!(is_workbook(&archive), "it is a zip archive: unpack it, and name the file to read");
        let size = archive.decompressed_size().unwrap_or(0).try_into()?;
        limits::bytes(size).and_then(|()| limits::memory(size as f64))?;
    }
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).context("it is a damaged workbook")?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let shown = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible).map(|sheet| sheet.name.clone());
    let names: Vec<String> = options.sheet.clone().map_or_else(|| shown.collect(), |name| vec![name]);
    let as_csv = ReadOptions { separator: Some(",".into()), ..options.clone() };
    let mut tables = Vec::new();
    for name in &names {
        let text = to_csv(&mut workbook, name).with_context(|| format!("sheet `{name}`"))?;
        if !text.is_empty() {
            tables.push(Table { form: format!("sheet `{name}`"), ..delimited::open(text.into(), &as_csv)? });
        }
    }
    if tables.len() > 1 {
        let unnamed_widths = Vec::from_iter(
            tables.iter().filter(|table| table.outline.names.is_none()).map(|table| table.outline.width),
        );
        tables.retain(|table| suits(&table.outline));
        // A sheet of the same width without a header may be the rest of the table.
        ensure!(
            tables.len() == 1 && !unnamed_widths.contains(&tables[0].outline.width),
            "it has the sheets {}: choose one with --sheet",
            names.join(", ")
        );
    }
    let Some(table) = tables.pop() else { bail!(Empty) };
    Ok(table)
}

fn to_csv(workbook: &mut Workbook, sheet: &str) -> Result<String> {
    let mut cells = Vec::new();
    let mut keep = |(row, column): (u32, u32), value: &Data| {
        cells.extend((*value != Data::Empty).then(|| (row as usize, column as usize, cell_text(value))));
    };
    // A whole range is dense, so one far-off cell would make it huge.
    let mut merged = Vec::new();
    if let Sheets::Xlsx(workbook) = workbook {
        merged = workbook.merge_cells_by_sheet_name(sheet)?;
        let mut reader = workbook.worksheet_cells_reader(sheet)?;
        while let Some(cell) = reader.next_cell()? {
            keep(cell.get_position(), &cell.get_value().clone().into());
        }
    } else {
        let range = workbook.worksheet_range(sheet)?;
        let (top, left) = range.start().unwrap_or_default();
        range.used_cells().for_each(|(row, column, value)| keep((top + row as u32, left + column as u32), value));
    }
    cells.sort();
    // pandas merges the cells of an index that repeat down a column.
    let mut copies = Vec::new();
    let last_row = cells.last().map_or(0, |(row, ..)| *row);
    for area in merged.iter().filter(|area| area.start.1 == area.end.1) {
        let top = (area.start.0 as usize, area.start.1 as usize);
        if let Ok(at) = cells.binary_search_by_key(&top, |(row, column, _)| (*row, *column)) {
            copies.extend((top.0 + 1..=last_row.min(area.end.0 as usize)).map(|row| (row, top.1, cells[at].2.clone())));
            ensure!(copies.len() <= 100 * cells.len(), "its merged cells cover far more than its table");
        }
    }
    cells.extend(copies);
    cells.sort();
    let left = cells.iter().map(|(_, column, _)| *column).min().unwrap_or(0);
    let width = cells.iter().map(|(_, column, _)| column + 1 - left).max().unwrap_or(0);
    limits::columns(width)?;
    limits::memory(cells.last().map_or(0.0, |(row, ..)| *row as f64 * width as f64))?;
    let mut text = String::new();
    let mut lines = 0;
    for row in cells.chunk_by(|first, second| first.0 == second.0) {
        let mut fields = vec![""; width];
        row.iter().for_each(|(_, column, field)| fields[column - left] = field);
        text += &"\n".repeat(row[0].0 - lines);
        text += &fields.join(",");
        lines = row[0].0;
    }
    Ok(text)
}

fn cell_text(value: &Data) -> String {
    // Excel keeps 15 digits.
    const EXACT: f64 = 1e15;
    match value {
        Data::Float(number) => values::float_text(*number, EXACT),
        Data::DateTime(time) if time.as_f64() >= 1.0 => time.as_datetime().unwrap_or_default().to_string(),
        Data::DateTime(time) => time.as_datetime().unwrap_or_default().time().to_string(),
        other => format!("\"{}\"", other.to_string().replace('"', "\"\"").replace(['\n', '\r'], " ")),
    }
}
