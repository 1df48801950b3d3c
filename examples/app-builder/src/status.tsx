import { Icon } from "./icon";

export function Waiting({ children }: { children: string }) {
  return (
    <p className="waiting" role="status">
      {children}
    </p>
  );
}

export function Alert({ message, action, onAction }: { message: string; action?: string; onAction?: () => void }) {
  return (
    <div className="alert" role="alert">
      <Icon name="alert" />
      <p>{message}</p>
      {action && <button onClick={onAction}>{action}</button>}
    </div>
  );
}
