package berth_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// The examples run against "berth serve --scripted", where the message's
// keyword stands in for a model's judgement.

func Example() {
	ctx := context.Background()
	client := berth.NewClient(os.Getenv("BERTH_URL"), os.Getenv("BERTH_TOKEN"))

	chat, err := client.NewChat(ctx, berth.ChatOptions{CLI: berth.Codex})
	if err != nil {
		log.Fatal(err)
	}
	for ev, err := range chat.Send(ctx, "Say hello") {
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
	// Output: Hello from the scripted model. (completed)
}

func ExampleAgent() {
	ctx := context.Background()
	client := berth.NewClient(os.Getenv("BERTH_URL"), os.Getenv("BERTH_TOKEN"))

	agent := client.NewAgent(berth.Codex, "default").
		AddFiles(berth.File{Path: "/app/data.json", Content: []byte("[3, 4, 5]")}).
		RunCommands(berth.Command{Cmd: "npm", Args: []string{"install", "lodash"}})
	chat, err := agent.NewChat(ctx) // prepares the agent if it is dirty
	if err != nil {
		log.Fatal(err)
	}
	for ev, err := range chat.Send(ctx, `SHELL node -p 'require("lodash").sum(require("/app/data.json"))'`) {
		if err != nil {
			log.Fatal(err)
		}
		if tool, ok := ev.Data.(event.ToolFinished); ok {
			fmt.Print(tool.Output)
		}
	}
	// Output: 12
}

func ExampleChat_Exec() {
	ctx := context.Background()
	client := berth.NewClient(os.Getenv("BERTH_URL"), os.Getenv("BERTH_TOKEN"))

	chat, err := client.NewChat(ctx, berth.ChatOptions{})
	if err != nil {
		log.Fatal(err)
	}
	code, err := chat.Exec(ctx, berth.Command{Cmd: "pwd"}, berth.Stdio{Stdout: os.Stdout})
	fmt.Println(code, err)
	// Output:
	// /workspace
	// 0 <nil>
}

func ExampleClient_NewSandbox() {
	ctx := context.Background()
	client := berth.NewClient(os.Getenv("BERTH_URL"), os.Getenv("BERTH_TOKEN"))

	box, err := client.NewSandbox(ctx, berth.SandboxOptions{Name: "dev"})
	if err != nil {
		log.Fatal(err)
	}
	if err := box.WriteFile(ctx, "sum.js", strings.NewReader("console.log(6 * 7)")); err != nil {
		log.Fatal(err)
	}
	if box, err = box.Stop(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(box.Status)

	// A command resumes it, with the files that it had.
	if _, err := box.Exec(ctx, berth.Command{Cmd: "node", Args: []string{"sum.js"}}, berth.Stdio{Stdout: os.Stdout}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// stopped
	// 42
}
