package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/scripted"
	"github.com/berth/berth/internal/server"
)

func modelCommand() *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:         "scripted-model",
		Short:       "Serve the scripted model alone, for your own tests",
		Annotations: withoutConfig,
		Args:        cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			model, err := server.Listen(cmd.Context(), addr, new(scripted.Model))
			if err != nil {
				return err
			}
			defer model.Close()
			fmt.Printf("OPENAI_BASE_URL=%s/v1\nGOOGLE_GEMINI_BASE_URL=%[1]s\nANTHROPIC_BASE_URL=%[1]s\n", model.URL)
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&addr, "listen", "127.0.0.1:8479", "address to listen on")
	return cmd
}
