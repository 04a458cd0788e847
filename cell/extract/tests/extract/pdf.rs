use super::*;

pub const PDF: &str = "application/pdf";

const RESOURCES: &str = "/Resources << /Font << /F 3 0 R >> /XObject << /Next NEXT 0 R >> >>";

/// One page that draws `contents[0]`. Each of the others is a form, which the one before it knows as `/Next`.
pub fn pdf(page_entries: &str, contents: &[&str]) -> Vec<u8> {
    let resources = |next: usize| RESOURCES.replace("NEXT", &next.to_string());
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        "<< /Type /Pages /Kids [4 0 R] /Count 1 /MediaBox [0 0 600 800] >>".to_owned(),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
        format!("<< /Type /Page /Parent 2 0 R /Contents 5 0 R {} {page_entries} >>", resources(6)),
    ];
    for content in contents {
        let entries = format!("/Subtype /Form /BBox [0 0 600 800] {}", resources(objects.len() + 2));
        objects.push(format!("<< {entries} /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let (mut file, mut index) = ("%PDF-1.7\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(&objects) {
        index += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, file.len());
    format!("{file}xref\n0 {size}\n{index}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n").into()
}

fn lines(operators: &str) -> String {
    format!("BT /F 10 Tf 12 TL 50 700 Td {operators} ET")
}

/// Each form draws the next many times over, which would take years.
pub fn endless() -> Vec<u8> {
    pdf("", &["/Next Do ".repeat(100).as_str(); 12])
}

#[tokio::test]
async fn words_are_put_together_whatever_the_media_type() {
    let page = r"[(The o) 20 (f\256ce) -300 (is hyphen-)] TJ (ated and) ' (wraps.) ' (Anti-) ' (Virus) ' T* (End) '";
    for media_type in [PDF, BINARY, "text/plain"] {
        let text = text_of(media_type, pdf("", &[&lines(page)])).await;
        assert_eq!(text, "The office is hyphenated and wraps.\nAnti-\nVirus\n\nEnd");
    }
}

#[tokio::test]
async fn turned_outlined_and_invisible_text_is_read_once() {
    for operators in ["0 1 -1 0 99 99 Tm", "2 Tr", "3 Tr"] {
        assert_eq!(text_of(PDF, pdf("", &[&lines(&format!("{operators} (Two words) Tj"))])).await, "Two words");
    }
}

#[tokio::test]
async fn forms_and_comments_are_read() {
    let comment = "/Annots [<< /Subtype /Text /Rect [0 0 9 9] /Contents <FEFF00C700610020007600610020> >>]";
    assert_eq!(text_of(PDF, pdf(comment, &["/Next Do", &lines("(In a form) Tj")])).await, "In a form\nÇa va");
}

#[tokio::test]
async fn a_picture_has_no_text() {
    assert_eq!(read(PDF, pdf("", &["0 0 99 99 re f"])).await, (Reading::NoText, String::new()));
}

#[tokio::test]
async fn a_file_that_is_cut_off_is_unreadable() {
    let file = pdf("", &[&lines("(Hello) Tj")]);
    for length in (5..file.len() - 1).step_by(61) {
        assert_eq!(read(PDF, &file[..length]).await.0, Reading::Unreadable, "{length}");
    }
}

#[tokio::test]
async fn a_file_that_needs_a_password_is_unreadable() {
    let hash = "ab".repeat(32);
    let lock =
        format!("/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{hash}> /U <{hash}> >> /Root");
    let file = String::from_utf8(pdf("", &[&lines("(Hello) Tj")])).unwrap().replace("/Root", &lock);
    assert_eq!(read(PDF, file).await, (Reading::Unreadable, String::new()));
}

#[tokio::test]
async fn deep_nesting_is_unreadable() {
    let deep = format!("/Deep {}{}", "[".repeat(500_000), "]".repeat(500_000));
    assert_eq!(read(PDF, pdf(&deep, &[&lines("(Hello) Tj")])).await.0, Reading::Unreadable);
}

#[tokio::test]
async fn a_line_in_larger_type_is_a_heading() {
    let page = "/F 18 Tf (Backups) Tj 0 -40 Td /F 10 Tf (They run at night.) Tj 0 -40 Td /F 14 Tf (Restores) Tj 0 -30 Td /F 10 Tf (Ask.) Tj";
    assert_eq!(
        text_of(PDF, pdf("", &[&lines(page)])).await,
        "# Backups\n\nThey run at night.\n\n\n## Restores\n\nAsk."
    );
}
