package skill_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/berth/berth/internal/agent/skill"
	tb "github.com/berth/berth/internal/testbed"
)

const pdf = "---\nname: pdf\ndescription: Fills forms. Use for PDFs.\n---\n# Steps\n"

func folder(manifest string, paths ...string) skill.Folder {
	f := skill.Folder{Files: []skill.File{{Path: "SKILL.md", Content: []byte(manifest)}}}
	for _, path := range paths {
		f.Files = append(f.Files, skill.File{Path: path, Content: []byte("in " + path)})
	}
	return f
}

func valid(t *testing.T, folders ...skill.Folder) []skill.Skill {
	t.Helper()
	skills := skill.Of(folders)
	tb.Check(t, skill.Check(skills))
	return skills
}

func inUTF16(text string) string {
	encoded := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func TestFrontMatterAsPeopleSaveIt(t *testing.T) {
	with := func(description string) string {
		return strings.Replace(pdf, "Fills forms. Use for PDFs.", description, 1)
	}
	for name, text := range map[string]string{
		"clean":         pdf,
		"CRLF":          strings.ReplaceAll(pdf, "\n", "\r\n"),
		"BOM":           "\ufeff" + pdf,
		"UTF-16":        inUTF16(strings.ReplaceAll(pdf, "\n", "\r\n")),
		"blank lines":   "\n\n" + strings.ReplaceAll(pdf, "\n", " \n\n"),
		"no body":       strings.TrimSuffix(pdf, "\n# Steps\n"),
		"quoted":        with(`"Fills forms. Use for PDFs."`),
		"folded":        with(">-\n  Fills forms.\n  Use for PDFs."),
		"paragraphs":    with("|\n  Fills forms.\n\n  Use for PDFs."),
		"more fields":   with("Fills forms. Use for PDFs.\nmetadata:\n  name: other\nargument-hint: [a] [b]"),
		"a later block": pdf + "---\nname: other\n---\n",
	} {
		s := valid(t, folder(text))[0]
		tb.Equal(t, name, s.Name+"|"+s.Description, "pdf|Fills forms. Use for PDFs.")
	}
	for _, plain := range []string{"Use when: a PDF is named", "Fixes issue #12 and C# code", `"PDF" files`} {
		tb.Equal(t, "with no quotes", valid(t, folder(with(plain)))[0].Description, plain)
	}

	named := folder("Just steps.")
	named.Name, named.Description = "plain", "Has no front matter."
	tb.Equal(t, "given beside it", valid(t, named)[0].Name, "plain")
}

func TestRefusals(t *testing.T) {
	var many []skill.Folder
	for i := range 101 {
		many = append(many, folder(strings.Replace(pdf, "pdf", fmt.Sprint("s", i), 1)))
	}
	for why, folders := range map[string][]skill.Folder{
		"Skill 1 cannot be used: it has no SKILL.md": {{Files: []skill.File{{Path: "skill.txt"}}}},
		"needs a name and a description":             {folder("# Steps")},
		"is not text":                                {folder(pdf + "\x00")},
		`"../up" cannot be used: its name`:           {folder(strings.Replace(pdf, "pdf", "../up", 1))},
		"4096 characters":                            {folder(strings.Replace(pdf, "Fills", strings.Repeat("é", 4096), 1))},
		`path "../x" must`:                           {folder(pdf, "a/../../x")},
		`path "/etc/x" must`:                         {folder(pdf, "/etc/x")},
		`path "." must`:                              {folder(pdf, "")},
		`has "SKILL.md" twice`:                       {folder(pdf, "./SKILL.md")},
		`has "a" twice`:                              {folder(pdf, "a/b", "a.txt", "a")},
		`Two skills are named "pdf"`:                 {folder(pdf), folder(pdf, "x")},
		"101 skills":                                 many,
		"10 MiB":                                     {folder(pdf + strings.Repeat("x", 10<<20))},
	} {
		tb.Contains(t, "the error", fmt.Sprint(skill.Check(skill.Of(folders))), why)
	}
}

func TestADigestIsOfTheFilesAlone(t *testing.T) {
	digest := func(f skill.Folder) string { return valid(t, f)[0].Digest }
	executable := folder(pdf, "a", "b")
	executable.Files[1].Executable = true
	tb.Equal(t, "in another order", digest(folder(pdf, "./b", "a")) == digest(folder(pdf, "a", "./b")), true)
	tb.Equal(t, "with another mode", digest(executable) == digest(folder(pdf, "a", "b")), false)
}

func TestText(t *testing.T) {
	f := folder(pdf, "ref/a.md")
	f.Files = append(f.Files, skill.File{Path: "logo.png", Content: []byte("\x89PNG\x00")}, skill.File{Path: "long", Content: []byte("x" + strings.Repeat("é", 1<<18))})
	s := valid(t, f)[0]
	for path, want := range map[string]string{
		"":                    "# Steps\n\n\nIts files, in /run/berth/skills/pdf, are: SKILL.md, logo.png, long, ref/a.md.",
		"./ref/a.md":          "in ref/a.md",
		s.Dir() + "/ref/a.md": "in ref/a.md",
		"long":                "é\n\n[It is cut here. The whole is at /run/berth/skills/pdf/long.]",
		"logo.png":            "It is not text. It is at /run/berth/skills/pdf/logo.png.",
		"../x":                `The skill has no file "../x".`,
	} {
		text, err := s.Text(path)
		tb.Contains(t, path, fmt.Sprint(text, err), want)
	}
}
