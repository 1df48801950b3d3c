package native

import "testing"

func TestOnlyRepliesMayGrow(t *testing.T) {
	schemas := openAPI("", new(server).routes()).Components.Schemas.Map()
	for name, wantClosed := range map[string]bool{
		"Chat": false, "ChatPage": false, "Error": false, "TurnFinished": false, "Usage": false, "Limits": false,
		"ChatOptions": true, "Tools": true, "Step": true,
	} {
		if closed := schemas[name].AdditionalProperties == false; closed != wantClosed {
			t.Errorf("%s refuses other fields: %t", name, closed)
		}
	}
}
