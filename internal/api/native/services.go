package native

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/service"
	"github.com/berth/berth/internal/api"
)

type serviceList struct {
	Services []berth.ServiceInfo `json:"services"`
}

type serviceOutput struct {
	Text string `json:"text"`
}

func (s *server) serviceRoutes() []route {
	routes := []route{
		{pattern: "GET /v1/chats/{id}/services", id: "listServices", summary: "List a chat's services, with their states", handler: s.withChat(s.listServices), reply: serviceList{}},
		{
			pattern: "POST /v1/chats/{id}/services", id: "addService", summary: "Add or replace a service, and start it",
			handler: s.onOwner(s.addService), body: berth.Service{}, status: http.StatusCreated, reply: berth.ServiceInfo{},
		},
		{pattern: "POST /v1/chats/{id}/services/{name}/restart", id: "restartService", summary: "Start a service afresh", handler: s.onOwner(s.restartService), reply: berth.ServiceInfo{}},
		{pattern: "DELETE /v1/chats/{id}/services/{name}", id: "removeService", summary: "End a service, and forget it", handler: s.onOwner(s.removeService), status: http.StatusNoContent},
		{
			pattern: "GET /v1/chats/{id}/services/{name}/logs", id: "readServiceLog", summary: "Read the end of a service's output", handler: s.withChat(s.serviceLog),
			params: []*huma.Param{param("query", "follow", "boolean", "Go on with what it writes later.")}, reply: lines{serviceOutput{}},
		},
	}
	for i := range routes {
		routes[i].guard = s.Scoped(berth.ScopeServices)
	}
	return routes
}

func wireService(status service.Status) berth.ServiceInfo {
	return berth.ServiceInfo{
		Name: status.Name, Cmd: status.Cmd, Args: status.Args, Dir: status.Dir, Port: status.Port, State: berth.ServiceState(status.State), Error: status.Error,
	}
}

func (s *server) listServices(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	list, err := s.Chats.Services(r.Context(), c)
	return api.Reply(w, serviceList{api.Each(list, wireService)}, err)
}

func (s *server) addService(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var wire berth.Service
	if err := s.readBody(w, r, &wire); err != nil {
		return err
	}
	status, err := s.Chats.AddService(r.Context(), c, service.Spec(wire))
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusCreated, wireService(status))
}

func (s *server) restartService(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	status, err := s.Chats.RestartService(r.Context(), c, r.PathValue("name"))
	return api.Reply(w, wireService(status), err)
}

func (s *server) removeService(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	return noContent(w, s.Chats.RemoveService(r.Context(), c, r.PathValue("name")))
}

func (s *server) serviceLog(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	follow, err := flag(r, "follow")
	if err != nil {
		return err
	}
	var out *api.Stream // opened by the first text, so that a refusal has its status
	err = s.Chats.ServiceLog(r.Context(), c, r.PathValue("name"), follow, func(text string) error {
		if out == nil {
			out = api.OpenStream(w, r, api.NDJSON)
		}
		if text == "" {
			return nil
		}
		return out.SendJSON(serviceOutput{text})
	})
	if out == nil {
		return err
	}
	out.Close()
	return nil
}
