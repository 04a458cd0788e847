use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::*;

pub const DOCX: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";

fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let build = || {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, xml) in parts {
            archive.start_file(*name, SimpleFileOptions::default())?;
            archive.write_all(xml.as_bytes())?;
        }
        archive.finish()
    };
    build().expect("an archive fits in memory").into_inner()
}

fn document(body: &str) -> Vec<u8> {
    archive(&[("word/document.xml", &format!("<w:document><w:body>{body}</w:body></w:document>"))])
}

fn paragraph(text: &str) -> String {
    format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")
}

#[tokio::test]
async fn every_part_with_text_is_read_in_order_whatever_the_media_type() {
    let names = ["comments", "endnotes", "footnotes", "footer1", "header10", "header2", "styles", "document"];
    let parts = names.map(|name| (format!("word/{name}.xml"), paragraph(name)));
    let file = archive(&parts.each_ref().map(|(name, xml)| (name.as_str(), xml.as_str())));
    for media_type in [DOCX, BINARY, "text/plain"] {
        let text = text_of(media_type, &file).await;
        assert_eq!(text, "document\n\nheader2\n\nheader10\n\nfooter1\n\nfootnotes\n\nendnotes\n\ncomments");
    }
}

#[tokio::test]
async fn runs_join_and_what_is_not_in_the_sentence_follows_it() {
    let body = r#"<w:p><w:r><w:t>R&amp;D sp</w:t><w:instrText>PAGE</w:instrText></w:r>
        <w:del><w:r><w:delText>wasted</w:delText></w:r></w:del><wp:docPr name="Picture 1" descr="A &lt;chart&gt;"/>
        <w:r><w:t xml:space="preserve">ent &#8364;5</w:t><w:tab/><w:t>net</w:t></w:r></w:p>"#;
    assert_eq!(text_of(DOCX, document(body)).await, "R&D spent €5\tnet\nwasted\nA <chart>");
}

#[tokio::test]
async fn a_table_keeps_its_rows_and_a_text_box_is_read_once() {
    let row = |a, b| format!("<w:tr><w:tc>{}</w:tc><w:tc>{}</w:tc></w:tr>", paragraph(a), paragraph(b));
    let boxed = format!("<w:txbxContent>{}</w:txbxContent>", paragraph("Boxed"));
    let body = format!(
        "<w:tbl>{}{}{}{}</w:tbl><w:p><mc:Choice>{boxed}</mc:Choice><mc:Fallback>{boxed}</mc:Fallback></w:p>{}",
        row("Day", "Hours"),
        row("Mon", "9"),
        row("", "10"),
        row("Sun", "")
            .replacen("<w:tc>", &format!("<w:tc><w:tcPr><w:gridSpan w:val='2'/></w:tcPr>{}", paragraph("Sat")), 1)
            .replace(&paragraph(""), &paragraph("0")),
        paragraph("End"),
    );
    assert_eq!(text_of(DOCX, document(&body)).await, "Day\tHours\nMon\t9\n\t10\nSat Sun\t\t0\n\nBoxed\n\nEnd");
}

#[tokio::test]
async fn another_archive_has_no_text() {
    let file = archive(&[("a.txt", "a")]);
    assert_eq!(read("application/zip", &file).await.0, Reading::NoText);
    assert_eq!(read(DOCX, &file).await.0, Reading::Unreadable);
}

#[tokio::test]
async fn a_file_or_a_part_that_is_cut_off_is_unreadable() {
    let file = document(&paragraph("Hello"));
    for length in (4..file.len()).step_by(23) {
        assert_eq!(read(DOCX, &file[..length]).await.0, Reading::Unreadable, "{length}");
    }
    let file = archive(&[("word/document.xml", "<w:p><w:t>Hello</w:t>")]);
    assert_eq!(read(DOCX, file).await, (Reading::Unreadable, "Hello".into()));
}

#[tokio::test]
async fn a_bomb_is_unreadable_whatever_size_it_claims() {
    let mut file = document(&paragraph(&"a".repeat(1 << 20)));
    let index = file.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    for size in [100_u32, 4_000_000_000] {
        for field in [22, index + 24] {
            file[field..field + 4].copy_from_slice(&size.to_le_bytes());
        }
        let (reading, text) = read(DOCX, &file).await;
        assert!(reading == Reading::Unreadable && text.len() < 100, "{size}");
    }
}

#[tokio::test]
async fn entities_are_not_expanded() {
    let xml = format!(r#"<!DOCTYPE d [<!ENTITY a "ha"><!ENTITY b "&a;&a;">]>{}"#, paragraph("&b;"));
    assert_eq!(read(DOCX, archive(&[("word/document.xml", &xml)])).await, (Reading::Unreadable, String::new()));
}

#[tokio::test]
async fn depth_is_no_obstacle() {
    let body = "<w:sdt>".repeat(50_000) + &paragraph("deep") + &"</w:sdt>".repeat(50_000);
    assert_eq!(text_of(DOCX, document(&body)).await, "deep");
}
