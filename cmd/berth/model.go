package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/scripted"
)

func modelCommand() *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:         "scripted-model",
		Short:       "Serve the scripted model alone, for your own tests",
		Annotations: withoutConfig,
		Args:        cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			model, err := listen(cmd.Context(), "--listen", addr, nil, new(scripted.Model))
			if err != nil {
				return err
			}
			defer model.close()
			fmt.Printf("OPENAI_BASE_URL=%s/v1\nGOOGLE_GEMINI_BASE_URL=%[1]s\nANTHROPIC_BASE_URL=%[1]s\n", model.url)
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&addr, "listen", "127.0.0.1:8479", "address to listen on")
	return cmd
}
