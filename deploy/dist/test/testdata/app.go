// Command app is a user's program: it sends its argument to the server at BERTH_URL.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

func main() {
	ctx := context.Background()
	client := berth.NewClient(os.Getenv("BERTH_URL"), os.Getenv("BERTH_TOKEN"))
	chat, err := client.NewChat(ctx, berth.ChatOptions{CLI: berth.Codex})
	if err != nil {
		log.Fatal(err)
	}
	for ev, err := range chat.Send(ctx, os.Args[1]) {
		if err != nil {
			log.Fatal(err)
		}
		switch data := ev.Data.(type) {
		case event.TextDelta:
			fmt.Print(data.Text)
		case event.TurnFinished:
			fmt.Printf(" (%s)\n", data.Status)
		}
	}
}
