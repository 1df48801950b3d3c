package e2e

import (
	"database/sql"
	"testing"

	tb "github.com/berth/berth/internal/testbed"
)

func TestGiselleResumeRunsOnce(t *testing.T) {
	t.Parallel()
	c := &conversation{server: newServer(t), id: "repeat"}
	turns := func() int { return tb.Must(c.Chat(t.Context(), c.id))(t).Turns }
	second := c.answer(c.say(t, fillForm), formFields).say(t, fillForm)
	tb.Equal(t, "the rest", c.answer(second, formReport).say(t, fillForm).text(), filled)

	// The repeat comes a day later, to a server that has restarted.
	tb.Check(t, c.stop())
	driver, source := "sqlite", "file:"+c.dir+"/berth.db"
	if c.database != "" {
		driver, source = "pgx", c.database
	}
	db := tb.Must(sql.Open(driver, source))(t)
	tb.Must(db.ExecContext(t.Context(), "UPDATE chats SET updated_at = updated_at - 86400000"))(t)
	tb.Check(t, db.Close())
	c.start(t)
	tb.Equal(t, "a late repeat", c.say(t, fillForm).text(), filled)
	tb.Equal(t, "turns", turns(), 1)

	c.results = nil
	tb.Equal(t, "the same words with no results", c.say(t, fillForm).shape(), "relay.session sandbox init snapshot_request")
	tb.Equal(t, "turns", turns(), 2)
}
