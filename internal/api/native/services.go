package native

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/sandbox/handle"
	"github.com/berth/berth/internal/sandbox/service"
)

type serviceList struct {
	Services []berth.ServiceInfo `json:"services"`
}

type serviceOutput struct {
	Text string `json:"text"`
}

func (s *server) serviceRoutes() []route {
	routes := []route{
		{pattern: "GET /v1/chats/{id}/services", id: "listServices", summary: "List the services, with their states", handler: s.withHandle(s.listServices), reply: serviceList{}},
		{
			pattern: "POST /v1/chats/{id}/services", id: "addService", summary: "Add or replace a service, and start it",
			handler: s.handleOnOwner(s.addService), body: berth.Service{}, status: http.StatusCreated, reply: berth.ServiceInfo{},
		},
		{pattern: "POST /v1/chats/{id}/services/{name}/restart", id: "restartService", summary: "Start a service afresh", handler: s.handleOnOwner(s.restartService), reply: berth.ServiceInfo{}},
		{pattern: "DELETE /v1/chats/{id}/services/{name}", id: "removeService", summary: "End a service, and forget it", handler: s.handleOnOwner(s.removeService), status: http.StatusNoContent},
		{
			pattern: "GET /v1/chats/{id}/services/{name}/logs", id: "readServiceLog", summary: "Read the end of a service's output", handler: s.withHandle(s.serviceLog),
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

func (s *server) listServices(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	list, err := h.Services(r.Context())
	return api.Reply(w, serviceList{api.Each(list, wireService)}, err)
}

func (s *server) addService(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	var wire berth.Service
	if err := s.readBody(w, r, &wire); err != nil {
		return err
	}
	status, err := h.AddService(r.Context(), service.Spec(wire))
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusCreated, wireService(status))
}

func (s *server) restartService(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	status, err := h.RestartService(r.Context(), r.PathValue("name"))
	return api.Reply(w, wireService(status), err)
}

func (s *server) removeService(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	return noContent(w, h.RemoveService(r.Context(), r.PathValue("name")))
}

func (s *server) serviceLog(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	follow, err := flag(r, "follow")
	if err != nil {
		return err
	}
	var out *api.Stream // opened by the first text, so that a refusal has its status
	err = h.ServiceLog(r.Context(), r.PathValue("name"), follow, func(text string) error {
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
