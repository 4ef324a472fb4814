package cli

import "github.com/spf13/cobra"

// setupCommands are those for a first installation.
func (g *globals) setupCommands() []*cobra.Command {
	return []*cobra.Command{g.initCommand(), g.doctorCommand()}
}
