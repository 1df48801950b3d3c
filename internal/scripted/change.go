package scripted

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kballard/go-shellquote"
)

// A change is one edit of the app. It alters only its own lines, so that a person's edits stay.
type change struct {
	deed    string // what the model says that it did
	command string
}

const (
	pageFile  = "src/App.jsx"
	styleFile = "src/style.css"
	// bug throws when the page is drawn.
	bug = "{basket.total}"
)

var (
	wantsFix     = regexp.MustCompile(`(?i)^\s*(please )?fix\b`)
	wantsBug     = regexp.MustCompile(`(?i)\b(bug|break)\b`)
	wantsHeading = regexp.MustCompile(`(?i)["“](.+?)["”]|\b(?:called|named|call it|(?:title|heading) to) ([^,."“]+)`)
	wantsColour  = regexp.MustCompile(`(?i)\b(red|orange|gold|green|teal|blue|purple|pink|brown|gr[ae]y)\b`)
	wantsTheme   = regexp.MustCompile(`(?i)\b(dark|light)\b`)
	// buildMe is how a first message tends to begin. What follows names the app.
	buildMe = regexp.MustCompile(`(?i)^\s*(please )?(build|make|create|write|i want)( me)?( an?| the)? `)

	parts = []struct {
		wanted          *regexp.Regexp
		component, name string
	}{
		{regexp.MustCompile(`(?i)\b(to-?dos?|tasks?|list)\b`), "Todos", "a to-do list"},
		{regexp.MustCompile(`(?i)\b(counter|button)\b`), "Counter", "a counter"},
		{regexp.MustCompile(`(?i)\b(clock|time)\b`), "Clock", "a clock"},
	}

	// asText makes a string safe as text in JSX, and then as a replacement in sed.
	asText = strings.NewReplacer("&", `\&amp;`, "<", `\&lt;`, ">", `\&gt;`, "{", `\&#123;`, "}", `\&#125;`, `\`, `\\`, "|", `\|`)
)

// changesFor returns at least one change: words that ask for nothing that it knows become the heading.
func changesFor(words string, isNew bool) (changes []change) {
	if wantsFix.MatchString(words) { // The rest is an error's text, and asks for nothing.
		return []change{{"took out any line that reads the missing basket", sed(pageFile, "/"+bug+"/d")}}
	}
	title := ""
	if match := wantsHeading.FindStringSubmatch(words); match != nil {
		title, words = match[1]+match[2], strings.Replace(words, match[0], "", 1)
	}
	for _, part := range parts {
		if part.wanted.MatchString(words) {
			changes = append(changes, change{"added " + part.name, addComponent(part.component)})
		}
	}
	if colour := strings.ToLower(wantsColour.FindString(words)); colour != "" {
		shade := cmp.Or(map[string]string{"red": "crimson", "orange": "darkorange", "gold": "goldenrod", "green": "seagreen", "blue": "royalblue", "pink": "deeppink"}[colour], colour)
		changes = append(changes, change{"made it " + colour, sed(styleFile, "s|--accent:.*|--accent: "+shade+";|")})
	}
	if theme := strings.ToLower(wantsTheme.FindString(words)); theme != "" {
		changes = append(changes, change{"gave it a " + theme + " theme", sed(styleFile, "s|color-scheme:.*|color-scheme: "+theme+";|")})
	}
	if wantsBug.MatchString(words) {
		changes = append(changes, change{"put in a bug", appendToPage(bug)})
	}
	if title == "" && (isNew || changes == nil) {
		title = cmp.Or(capitalize(strings.Trim(buildMe.ReplaceAllString(words, ""), " .\n")), "My app")
	}
	if title = strings.Join(strings.Fields(title), " "); title != "" {
		changes = append(changes, change{"set the heading to “" + title + "”", sed(pageFile, "s|<h1>.*</h1>|<h1>"+asText.Replace(title)+"</h1>|")})
	}
	return changes
}

// addComponent returns a command that puts one more of a part on the page, with its file and its import if it is the first.
func addComponent(name string) string {
	file := "src/" + name + ".jsx"
	importIt := sed(pageFile, fmt.Sprintf(`1i import %s from "./%[1]s.jsx";`, name))
	return fmt.Sprintf("if ! test -f %s; then %s && %s; fi && %s", file, copyTemplate("app/parts/"+name+".jsx", file), importIt, appendToPage("<"+name+" />"))
}

func appendToPage(jsx string) string { return sed(pageFile, "s|^ *</main>|      "+jsx+`\n&|`) }

func sed(file, script string) string { return shellquote.Join("sed", "-i", script, file) }

func capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
