## The actors and actions of the audit log

actor-platform = Clave de plataforma { $key }
actor-tenant = Clave de cliente { $key }
actor-in-console = { $key }, en la consola
actor-in-portal = { $key }, en el portal
actor-command-line = La línea de comandos, sin clave
actor-by-link = Un usuario del portal. Origen del enlace: { $key }
action-branding-update = Cambió la marca
action-console-sign_in = Entró en la consola
action-delivery-dismiss = Descartó una entrega
action-delivery-replay = Reenvió una entrega
action-event-erase = Borró un evento
action-job-stop = Detuvo un reenvío o un descarte
action-key-create = Creó una clave
action-key-reset_admin = Restableció la clave de administración
action-key-revoke = Revocó una clave
action-listener-close = Dejó de escuchar
action-listener-create = Empezó a escuchar
action-portal-link = Creó un enlace al portal
action-portal-open = Abrió un portal
action-portal-revoke_logins = Cerró las sesiones del portal
action-sending-pause = Pausó los envíos
action-sending-recover = Inició la recuperación de una caída
action-sending-resume = Reanudó los envíos
action-subject-erase = Borró los eventos de una referencia
action-tag-erase = Borró los eventos con una etiqueta
action-tenant-create = Creó un cliente
action-tenant-delete = Eliminó un cliente
action-tenant-update = Modificó un cliente
action-webhook-create = Creó un webhook
action-webhook-delete = Eliminó un webhook
action-webhook-disable = Desactivó un webhook
action-webhook-dismiss = Descartó los fallos de un webhook
action-webhook-enable = Activó un webhook
action-webhook-enable_and_replay = Activó un webhook y reenvió sus fallos
action-webhook-recover = Reactivó un webhook tras una caída
action-webhook-replay = Reenvió entregas a un webhook
action-webhook-rotate_secret = Rotó un secreto
action-webhook-update = Modificó un webhook

## What an entry changed or touched

audit-events = { $count ->
    [one] 1 evento
   *[other] { $number } eventos
}
audit-deliveries = { $count ->
    [one] 1 entrega
   *[other] { $number } entregas
}
audit-nothing = nada
audit-true = sí
audit-false = no
audit-hidden = (lo que cambió no se muestra)
